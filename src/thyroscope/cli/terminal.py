"""What every command shares: output, progress and exit codes."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

SOME_FAILED = 1
BAD_INPUT = 2
RESEARCH_ONLY = "Research software, not a medical device."
_ERRORS_SHOWN = 10
_LOG_EVERY_S = 2

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Mapping = Annotated[Path | None, typer.Option(help="A TOML file that translates your own headings and words.")]
Cluster = Annotated[str | None, typer.Option(help="Run on the Dask scheduler at this address.", metavar="ADDRESS")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same draws.")]
Backbone = Annotated[str, typer.Option(help="A timm model, by name.")]
Pretrained = Annotated[bool, typer.Option(help="Start from pretrained weights, fetched once from huggingface.co.")]
DataDescription = Annotated[str, typer.Option(help="Whose data this is and its terms, for the manifest.")]


def option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


def split_names(*lists: str) -> list[str]:
    return [name.strip() for each in lists for name in each.split(",") if name.strip()]


def say(*parts: object, style: str | None = None) -> None:
    """Print as plain text, so that brackets in a user's words are never taken for markup."""
    Console(markup=False, emoji=False, highlight=False).print(*parts, style=style)


def say_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, ruled: bool = False) -> None:
    table = Table(box=box.HORIZONTALS, show_lines=ruled, pad_edge=False)
    for heading in header:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*row)
    say(table)


def say_json(document: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(document, inf_nan_mode="null"), indent=2))


def warn(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def finish_batch(errors: Sequence[str]) -> None:
    for error in errors[:_ERRORS_SHOWN]:
        warn(f"Error: {error}")
    if len(errors) > _ERRORS_SHOWN:
        warn(f"... and {len(errors) - _ERRORS_SHOWN} more.")
    if errors:
        raise typer.Exit(SOME_FAILED)


def progress[Item](items: Iterable[Item], total: int, doing: str, /) -> Iterator[Item]:
    """A bar on a terminal, and a line now and then in a log. Both go to standard error."""
    if sys.stderr.isatty():
        from rich.progress import track

        yield from track(items, doing, total, console=Console(stderr=True), transient=True)
        return
    started = logged = time.monotonic()
    for done, item in enumerate(items, 1):
        now = time.monotonic()
        if done in {1, total} or now - logged > max(_LOG_EVERY_S, (now - started) / 10):
            warn(f"{doing}: {done}/{total}")
            logged = now
        yield item
