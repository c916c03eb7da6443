"""Puts work on a whole database, such as a backup or a move, among the actions."""

from contextlib import closing

from fairdraw.access.actions import LOCAL, record_alone
from fairdraw.errors import SetupError
from fairdraw.operations.places import places
from fairdraw.settings import Settings
from fairdraw.storage import Storage, Tx

_NO_HOME = "the home database does not exist yet"


def record_operation(settings: Settings, operation: str, database: str) -> None:
    """Write the action in the home database. That is neither created nor migrated, since a restore may follow."""
    home = places(settings)[0]
    if home.file and not home.file.exists():
        raise SetupError(_NO_HOME)
    with closing(Storage(home.url, pool_size=1)) as storage:
        if storage.read_unchecked(Tx.stored_revision) is None:
            raise SetupError(_NO_HOME)
        record_alone(storage, LOCAL, operation, database)
