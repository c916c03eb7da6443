"""Every package's declarations of personal data, and the finding of one player's names in a database."""

from sqlalchemy import select

from fairdraw.access import personal as access
from fairdraw.codes import personal as codes
from fairdraw.drawings import personal as drawings
from fairdraw.draws import personal as draws
from fairdraw.guards import personal as guards
from fairdraw.players import handles
from fairdraw.rules.rolls import alias_of
from fairdraw.storage import BatchQuery, Tx, tables
from fairdraw.storage.personal import Person
from fairdraw.wins import personal as wins

ANSWERS = (codes.ANSWERS, codes.STATUS_ANSWERS, codes.ISSUE_ANSWERS, guards.ANSWERS, wins.ANSWERS)
# Erasure goes in this order. Some uses are found through their code, and `check` holds the others to its owner.
COLUMNS = (
    access.ACTIONS,
    codes.UNNAMED_USES,
    codes.CODES,
    codes.USES,
    draws.DRAWS,
    draws.GRANTS,
    drawings.ENTRANTS,
    drawings.PICKS,
    wins.CLAIMS,
    wins.STATES,
)
ROWS = (guards.BLOCKS, guards.SUSPECTS, guards.HITS, handles.HANDLES)

_THEIRS = "campaign = r.campaign AND player = r.player"
_TOOK_PART = BatchQuery(
    tuple[int],
    f"""SELECT @ITEM(r.campaign) AS item FROM @ROWS WHERE EXISTS (SELECT 1 FROM draws WHERE {_THEIRS})
        OR EXISTS (SELECT 1 FROM grants WHERE {_THEIRS}) OR EXISTS (SELECT 1 FROM entrants WHERE {_THEIRS})""",
    campaign="int",
    player="blob",
)


def find_aliases(user_id: str, tx: Tx) -> dict[int, bytes]:
    """A player's alias in each campaign in which they have a draw, a grant or an imported entry, by its number."""
    alias_keys = tx.execute(select(tables.campaigns.c.number, tables.campaigns.c.alias_key))
    aliases = {number: alias_of(alias_key, user_id) for number, alias_key in alias_keys}
    tx.plan_lookups()
    took_part = sorted(_TOOK_PART(tx, list(aliases.items())))
    return {number: bytes.fromhex(aliases[number]) for (number,) in took_part}


def find_person(user_id: str, tx: Tx) -> Person:
    """It reads every code, since an index by owner would slow each draw and issue."""
    code = tables.codes.c
    rows = set(tx.column(select(code.id).where(code.user_id == user_id)))
    aliases = find_aliases(user_id, tx)
    for number, alias in aliases.items():  # a won code may have lost its owner, to erasure or to retention
        for source in (tables.draws, tables.picks):
            won = select(source.c.code).filter_by(campaign=number, player=alias)
            rows.update(tx.column(select(code.id).where(code.code.in_(won))))
    return Person(user_id, aliases, sorted(rows), tx.now_ms())
