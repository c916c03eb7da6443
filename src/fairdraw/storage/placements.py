"""The home database's list of what lives where. An entry never changes, so it can be cached for good."""

from collections.abc import Iterable
from typing import Literal

from sqlalchemy import insert, select

from fairdraw.errors import InvalidRequest, LimitReached
from fairdraw.rules.model import HOME
from fairdraw.storage.tables import placements
from fairdraw.storage.transactions import Tx

PlacementKind = Literal["campaign", "code_set", "database"]

# A redemption's id has 20 bits for its set's number.
NUMBER_MAX = 2**20 - 1


def databases_of(tx: Tx, kind: PlacementKind, ids: Iterable[str]) -> dict[str, str]:
    query = select(placements.c.id, placements.c.database).where(
        placements.c.kind == kind, placements.c.id.in_(list(ids))
    )
    return tx.read_home(lambda home: {row.id: row.database for row in home.execute(query)})


def placed_elsewhere(tx: Tx, kind: PlacementKind, ids: Iterable[str]) -> dict[str, str]:
    """Those of these ids that are not in this transaction's database, each with its own."""
    found = databases_of(tx, kind, ids)
    return {name: database for name, database in found.items() if database != tx.storage.name}


def away_from_home(tx: Tx, kind: PlacementKind) -> dict[str, str]:
    query = select(placements).where(placements.c.kind == kind, placements.c.database != HOME)
    return {row.id: row.database for row in tx.execute(query)}


def database_at(tx: Tx, number: int) -> str | None:
    if number > NUMBER_MAX:
        return None
    return tx.execute(select(placements.c.database).filter_by(number=number)).scalar()


def claim_id(home: Tx, kind: PlacementKind, name: str, database: str) -> int:
    """Give an id to a database for good, and return its number. Safe to repeat."""
    row = home.execute(select(placements).filter_by(kind=kind, id=name)).first()
    if row is None:
        new = insert(placements).values(kind=kind, id=name, database=database, last_position=0)
        row = home.execute(new.returning(placements)).one()
    if row.database != database:
        raise InvalidRequest(f"the id {name!r} is taken in the database {row.database!r}; choose another")
    if row.number > NUMBER_MAX:
        raise LimitReached(
            f"this installation has had {NUMBER_MAX:,} campaigns and code sets; start a new one"
        )
    return int(row.number)


def claim_here(tx: Tx, kind: PlacementKind, name: str) -> int:
    return tx.write_home(lambda home: claim_id(home, kind, name, tx.storage.name))
