"""The command line: parse, call the library, show the result.

Commands import the library only when they run, so that `--help` stays quick.
"""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from thyroscope.cli import assess, cad, card, demo, scan, smear, workstation
from thyroscope.cli.terminal import BAD_INPUT, warn
from thyroscope.io.errors import ThyroscopeError
from thyroscope.version import __version__

# Help is plain, because Rich's boxes cut option names short at 80 columns.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(workstation.serve)
app.command()(demo.demo)
app.command(no_args_is_help=True)(assess.assess)
app.add_typer(smear.app, name="smear")
app.command(no_args_is_help=True)(scan.scan)
app.command(no_args_is_help=True)(scan.calibrate)
app.command()(scan.doctor)
app.add_typer(cad.app, name="cad")
app.add_typer(card.app, name="card")
app.add_typer(workstation.cases, name="cases")
app.add_typer(workstation.user, name="user")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"thyroscope {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Should this thyroid nodule be biopsied, and did the needle get enough cells?

    Research software, not a medical device.
    """


def _skip_last_collection() -> None:
    """It would take up to a second. But without it, torch's compiler prints a page of leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(_skip_last_collection)
    try:
        app(arguments, prog_name="thyroscope")
    except (ThyroscopeError, OSError) as error:
        warn(f"Error: {error}")
        sys.exit(BAD_INPUT)
