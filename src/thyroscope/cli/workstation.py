"""`thyroscope serve`, `cases` and `user`."""

import getpass
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from thyroscope.cli.terminal import RESEARCH_ONLY, finish_batch, say
from thyroscope.io.errors import InputError

if TYPE_CHECKING:
    from thyroscope.visits.store import Store

cases = typer.Typer(no_args_is_help=True, help="Back up and restore the workstation's cases.")
user = typer.Typer(no_args_is_help=True, help="Who may log in to the workstation.")

Data = Annotated[
    Path | None,
    typer.Option(help="The folder of cases. By default, one of your account's own.", envvar="THYROSCOPE_DATA"),
]


def _folder(data: Path | None) -> Path:
    return data or Path(typer.get_app_dir("thyroscope", roaming=False))


def _store(data: Path | None) -> Store:
    from thyroscope.visits.store import Store

    return Store(_folder(data))


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8750,
    data: Data = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser, if started from a terminal.")] = True,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a user and a certificate.")
    ] = "127.0.0.1",
    name: Annotated[list[str] | None, typer.Option(help="A name or address by which other computers reach it.")] = None,
    certificate: Annotated[Path | None, typer.Option(help="For HTTPS, as a PEM file.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
) -> None:
    """Open the workstation in the browser. It takes a visit from ultrasound to report."""
    from thyroscope.web import app

    def when_ready(address: str) -> None:
        print(f"thyroscope is at {address}\nCases are in {_folder(data)}. Ctrl-C stops it. {RESEARCH_ONLY}", flush=True)
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with suppress(KeyboardInterrupt):
        app.serve(
            _folder(data),
            host=host,
            port=port,
            names=name or (),
            certificate=certificate,
            key=key,
            when_ready=when_ready,
        )


@cases.command("backup")
def back_up(out: Annotated[Path, typer.Option(help="A new zip file. It is not encrypted.")], data: Data = None) -> None:
    """Write every case, with its history and pictures, into one file."""
    from thyroscope.visits import backup

    if out.exists():
        raise InputError(f"{out}: already exists. Name a new file, so that the earlier backup is kept.")
    if not _folder(data).exists():
        raise InputError(f"{_folder(data)}: no such folder. Check --data.")
    say(f"Cases backed up to {out}: {backup.back_up(_store(data), out)}.")


@cases.command()
def restore(path: Annotated[Path, typer.Argument(help="A backup.")], data: Data = None) -> None:
    """Add a backup's cases. One that is here already is left as it is."""
    from thyroscope.visits import backup

    result = backup.restore(_store(data), path, getpass.getuser())
    say(f"Cases restored: {len(result.patients)}.")
    finish_batch(result.errors)


@user.command()
def add(name: str, data: Data = None) -> None:
    """Add a user, or set a new password. Once there is a user, everyone must log in."""
    from thyroscope.visits.accounts import set_password

    set_password(_store(data), name, typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    say(f"{name} can log in.")


@user.command()
def remove(name: str, data: Data = None) -> None:
    """Remove a user, and end their login. The history keeps their name."""
    from thyroscope.visits.accounts import remove_user

    remove_user(_store(data), name)
    say(f"{name} can no longer log in.")
