"""The command line. It holds no business rules."""

import io
import os
import sys
from importlib.metadata import version

from cyclopts import App, Parameter

from fairdraw.cli import audit, blocks, campaigns, codes, events, keys, operations, players, running, wins
from fairdraw.cli import code_export as code_export  # adds its commands to `codes`
from fairdraw.cli import code_import as code_import  # registers its command
from fairdraw.cli import forecast as forecast  # adds `simulate` to `campaign`
from fairdraw.cli.terminal import tell
from fairdraw.errors import FairdrawError
from fairdraw.storage.suspension import suspend_between_writes

app = App(
    name="fairdraw",
    help="Prize draws and numeric codes. Commands work on the database itself, with or without a server.",
    version=lambda: version("fairdraw"),
    default_parameter=Parameter(negative=()),
)
for command in (
    running.demo,
    running.serve,
    running.check,
    campaigns.draw,
    campaigns.app,
    codes.app,
    blocks.app,
    wins.app,
    players.app,
    players.actions,
    audit.app,
    keys.app,
    events.app,
):
    app.command(command)
for operation in operations.COMMANDS:
    app.command(operation)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    suspend_between_writes()
    try:
        app()
    except FairdrawError as error:
        tell(str(error))
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # so that the last flush is quiet
        sys.exit(1)
