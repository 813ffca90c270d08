"""The names and the version of what a run stores."""

from linksim.simulator.common.errors import LinkError

VERSION = 1

RESULTS = "results.csv"
SUMMARY = "summary.csv"
RESOLVED = "resolved.yaml"
WEIGHTS = "weights.safetensors"
TRAINING = "training.csv"
CHOSEN = "chosen.csv"
COUNTS = "counts.safetensors"
REPORT = "report.html"
LATEX = "results.tex"

COLUMNS = ("metric", "user", "target_user", "value", "low", "high", "trials")
VALIDATION, IS_CHOSEN = "on validation", "is chosen"  # Columns of CHOSEN. No variable has a space in its name.
TX_POWER, CHANNEL_USES = ALWAYS_MEASURED = ("tx_power", "channel_uses")
FEEDBACK_POWER, FEEDBACK_USES = "feedback_power", "feedback_uses"
BUILT_IN_METRICS = (*ALWAYS_MEASURED, FEEDBACK_POWER, FEEDBACK_USES)


def require_readable(version: object, place: object) -> None:
    if str(version) != str(VERSION):
        raise LinkError(
            f"{place}: this has format version {version}, and this linksim reads version {VERSION}. Upgrade linksim."
        )
