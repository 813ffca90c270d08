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
TX_POWER, CHANNEL_USES = BUILT_IN_METRICS = ("tx_power", "channel_uses")


def require_readable(version: object, place: object) -> None:
    if str(version) != str(VERSION):
        raise LinkError(
            f"{place}: this has format version {version}, and this linksim reads version {VERSION}. Upgrade linksim."
        )
