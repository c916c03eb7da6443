"""The command line: its list of commands, and its entry point. It holds no business rules."""

import atexit
import gc
import io
import os
import sys

from cyclopts import App, Parameter

from fairdraw.errors import FairdrawError
from fairdraw.suspension import suspend_between_writes


def _version() -> str:
    from importlib.metadata import version  # slow to import

    return version("fairdraw")


app = App(
    name="fairdraw",
    help="Prize draws and their codes. Commands work on the database itself, with or without a server.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative=()),
)


def _add(name: str, target: str, summary: str) -> None:
    """Add a command, or a group of them. Its module is imported only when it is used."""
    app.command(f"fairdraw.cli.{target}", name=name, help=summary)


_add("audit", "audit:app", "Prove that a campaign was what it claimed.")
_add("blocks", "blocks:app", "Block accounts, devices and address ranges.")
_add("campaign", "campaigns:app", "Create, edit and run campaigns.")
_add("codes", "codes:app", "Create, fill and redeem sets of codes.")
_add("drawing", "drawings:app", "Seal, draw and prove closing drawings.")
_add("events", "events:app", "Webhooks and the event stream.")
_add("keys", "keys:app", "Create, list and revoke API keys.")
_add("player", "players:app", "Look after one player: their history, their chances and their data.")
_add("staff", "staff:app", "Invite, list and disable the people who use the console.")
_add("wins", "wins:app", "List, export, fulfil and revoke wins.")

_add("actions", "keys:actions", "List who did what, newest first.")
_add("demo", "demo:demo", "Serve a sample campaign, and print keys and commands to try it with.")
_add("draw", "campaigns:draw", "Draw once for a player. It is a real draw.")
_add("redemptions", "reports:redemptions", "Export the redemptions of a campaign or of a code set.")
_add("report", "reports:report", "Show a campaign's figures by day, prize and till, or write them to a file.")
_add("retention", "players:retention", "Remove the personal data that is past its retention period.")
_add("serve", "serve:serve", "Serve the HTTP API.")

_add("backup", "operations:backup", "Write a verified copy of a SQLite database. Safe beside a server.")
_add("check", "operations:check", "Recount the promises from stored rows, and fail if one is broken.")
_add(
    "doctor",
    "operations:doctor",
    "Measure commits; check connections, limits, clocks, durability and disks. Safe beside a server.",
)
_add("migrate", "operations:migrate", "Bring every database to this version's schema. Back them up first.")
_add(
    "move",
    "operations:move",
    "Move a SQLite database into an empty PostgreSQL one, and retire the file. Stop its servers first.",
)
_add(
    "restore",
    "operations:restore",
    "Put a backup in a SQLite database's place. Every answer given since the backup is forgotten.",
)


def main() -> None:
    """Run the command in `sys.argv`. A refusal is printed on stderr, and exits with status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    suspend_between_writes()
    # Imports make many objects that live to the end. Searching them for cycles slows both start and exit.
    gc.set_threshold(20_000, 10, 10)
    atexit.register(gc.freeze)
    try:
        app()
    except FairdrawError as error:
        from fairdraw.cli.terminal import tell  # `--help` goes without it

        tell(str(error))
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so that the last flush is quiet
        sys.exit(1)
