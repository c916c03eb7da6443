"""Names for the ids under which keys and people act."""

from collections.abc import Iterable
from functools import partial

from sqlalchemy import select

from fairdraw.storage import Tx
from fairdraw.storage.tables import api_keys, staff

_BUILT_IN = {"local": "Command line or library", "server": "Server", "token": "Player"}
_IDS_PER_QUERY = 1_000


def names_of(tx: Tx, ids: Iterable[str | None]) -> dict[str, str]:
    """The name of each key or person among these ids, revoked and disabled ones too. Other ids are left out.

    The transaction may be in any database. A key with no name goes by its role and id, and a person who has
    yet to give one by their email.
    """
    wanted = {each for each in ids if each}
    names = {each: name for each, name in _BUILT_IN.items() if each in wanted}
    if stored := sorted(wanted - names.keys()):
        names |= tx.read_home(partial(_stored_names, stored))
    return names


def _stored_names(ids: list[str], home: Tx) -> dict[str, str]:
    names = {}
    for start in range(0, len(ids), _IDS_PER_QUERY):
        some = ids[start : start + _IDS_PER_QUERY]
        keys = select(api_keys.c.id, api_keys.c.name, api_keys.c.role).where(api_keys.c.id.in_(some))
        for key in home.execute(keys):
            names[key.id] = key.name or f"{key.role} key {key.id}"
        people = select(staff.c.id, staff.c.name, staff.c.email).where(staff.c.id.in_(some))
        for person in home.execute(people):
            names[person.id] = person.name or person.email
    return names
