"""The `linksim` command. Each subcommand imports what it needs, so that `--help` is quick."""

import codecs
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from linksim.flowgraphs import shipped
from linksim.simulator.common import formats
from linksim.simulator.common.errors import LinkError, suggest
from linksim.simulator.protocol.registry import load_plugin

_PLAIN_LINES = str.maketrans("─│├╰╭┴┼", "-|+`,++")


def _plainly(error: UnicodeError) -> tuple[str, int]:
    """For an output whose encoding lacks a character, as a redirected one does on Windows."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return lacking.translate(_PLAIN_LINES).encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error("linksim.plainly", _plainly)


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="linksim.plainly")
        try:
            return super().invoke(context)
        except LinkError as error:
            message = str(error)
        except BrokenPipeError:  # click ends quietly when a reader such as `head` has seen enough.
            raise
        except OSError as error:
            message = f"{error.filename or 'linksim'}: {error.strerror or error}."
        click.echo(message, err=True)
        raise click.exceptions.Exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="linksim")
def main() -> None:
    """Simulate task-oriented communication links that are written as YAML flowgraphs.

    FILE is a path, or the name of a shipped flowgraph: `linksim new` lists those.
    """


def _load_plugins(context: click.Context, option: click.Parameter, files: tuple[str, ...]) -> None:
    for failure in filter(None, map(load_plugin, files)):
        click.echo(f"{failure} Its blocks are missing.", err=True)


_plugins = click.option(
    "--plugin",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    callback=_load_plugins,
    expose_value=False,
    help="A Python file with blocks of your own.",
)


_overrides = click.option(
    "-s", "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Set a variable or a dotted path."
)
_folder = click.Path(exists=True, file_okay=False, path_type=Path)


def _flowgraph_arguments(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("file")(_overrides(_plugins(command)))


@main.command()
@click.argument("file", required=False)
@_overrides
@_plugins
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="By default a folder under runs/.")
@click.option(
    "--from", "trained", type=_folder, metavar="DIR", help="Use this run's weights, and by default its flowgraph."
)
@click.option("--seed", type=click.IntRange(min=0), help="By default 0, or the file's.")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
@click.option("--jobs", type=click.IntRange(1, 1024), default=1, help="Local processes that share the work.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers share the work.")
@click.option(
    "--threads", type=click.IntRange(1, 1024), help="For each process. By default the cores over the jobs; on Dask 1."
)
def run(file: str | None, overrides: tuple[str, ...], out: Path | None, trained: Path | None, **options: Any) -> None:
    """Train what there is to learn, sweep, and write the results.

    If FILE is a folder, each flowgraph in it is run in turn. The same command goes on where it was stopped.
    """
    if file is None and trained is None:
        raise click.UsageError("Give FILE, or --from DIR.")
    from linksim.simulator import api
    from linksim.simulator.language.loading import files_in
    from linksim.simulator.runs.study import folder_name

    if out is None:
        # What changes the training gets a folder of its own. Another sweep reuses the trained link.
        names = [
            *([Path(file).resolve().stem] if file else []),
            *([f"from={trained.resolve().name}"] if trained else []),
        ]
        changes = [text for text in overrides if not text.startswith("evaluate")]
        seeds = [] if options["seed"] is None else [f"seed={options['seed']}"]
        out = Path("runs", folder_name(", ".join([*names, *changes, *seeds])))
    if trained:
        file, overrides = (
            file or str(trained / formats.RESOLVED),
            (*overrides, f"train.from={json.dumps(str(trained), ensure_ascii=False)}"),
        )
    files = files_in(file or "")
    if files != [file]:
        for each in files:
            api.check(each, overrides)
    for each in files:
        folder = out if files == [file] else out / Path(each).stem
        _close(repr(api.run(each, overrides, out=folder, progress=True, **options)), folder)


@main.command()
@_flowgraph_arguments
def check(file: str, overrides: tuple[str, ...]) -> None:
    """Report the mistakes that can be found without running."""
    from linksim.simulator import api
    from linksim.simulator.language.loading import files_in

    for each in files_in(file):
        api.check(each, overrides)
        click.echo(f"{each}: no mistakes found.")


@main.command()
@_flowgraph_arguments
@click.option("--svg", type=click.Path(path_type=Path), metavar="FILE", help="Write the drawing to a new file.")
def show(file: str, overrides: tuple[str, ...], svg: Path | None) -> None:
    """Draw the expanded graph, with its shapes, parameters and channel uses."""
    from linksim.simulator import api

    shown = api.show(file, overrides)
    if svg:
        _create(svg, shown.svg.encode())
    else:
        click.echo(shown)


@main.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=_folder)
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", default="runs/comparison", show_default=True)
def compare(folders: tuple[Path, ...], out: Path) -> None:
    """Overlay the curves of finished runs."""
    from linksim.simulator.runs import compare

    _close(repr(compare.compare(folders, out)), out)


def _close(table: str, folder: Path) -> None:
    click.echo(f"{table}\nBrackets are 95% intervals. The results are in {folder}; see {formats.REPORT} there.")


@main.command()
@_plugins
def schema() -> None:
    """Print a JSON Schema of flowgraphs, for an editor."""
    from linksim.simulator.views.schema import flowgraph_schema

    click.echo(json.dumps(flowgraph_schema(), indent=1))


@main.command()
@click.argument("block_type", metavar="[TYPE]", required=False)
@click.option("--all", "in_full", is_flag=True, help="Print every block's page.")
@_plugins
def blocks(block_type: str | None, in_full: bool) -> None:
    """List the block types, or describe one."""
    from linksim.simulator.protocol import registry
    from linksim.simulator.views import reference

    if in_full:
        click.echo("\n\n".join(["# Blocks", *map(reference.page, sorted(registry.all_block_types()))]))
    else:
        click.echo(reference.page(block_type) if block_type else reference.overview())
    for failure in registry.broken_plugins.values():
        click.echo(failure, err=True)


@main.command()
@click.argument("name", required=False)
def new(name: str | None) -> None:
    """List the shipped flowgraphs, or copy one here to edit."""
    flowgraphs = shipped()
    if name is None:
        for each, path in flowgraphs.items():
            headline = path.read_text(encoding="utf-8").splitlines()[0].lstrip("# ")
            click.echo(f"{each:{max(map(len, flowgraphs))}}  {headline}")
        return
    if (source := flowgraphs.get(name.removesuffix(".yaml"))) is None:
        raise LinkError(f"{name} is not a shipped flowgraph. {suggest(name, flowgraphs)}")
    _create(Path(source.name), source.read_bytes())


@main.command()
@click.argument("folder", metavar="DIR", type=_folder)
@click.argument("block")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--user", type=click.IntRange(min=1), default=1, help="Which copy of the block.")
def export(folder: Path, block: str, file: Path, user: int) -> None:
    """Write one block's weights from a run to FILE, in half precision."""
    from linksim.simulator.numerics.tensor_files import export_block

    _create(file, export_block(folder, block, user, file))


def _create(path: Path, content: bytes) -> None:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise LinkError(f"{path} already exists. Move or rename it first.") from None
    click.echo(f"Wrote {path}")
