"""Draws a sealed drawing, by its round's signature and nothing else."""

from datetime import tzinfo
from functools import partial

from sqlalchemy import insert

from fairdraw.access.actions import Caller, record
from fairdraw.campaigns import log
from fairdraw.campaigns.records import save_campaigns
from fairdraw.codes.pool import Pool
from fairdraw.drawings.entrants import user_ids_of
from fairdraw.drawings.records import StoredDrawing, load_drawing, page_of
from fairdraw.drawings.relays import WrongAnswer, signature_in
from fairdraw.drawings.sealing import require_unclosed
from fairdraw.errors import InvalidRequest, NotOpen, Remedy
from fairdraw.rules import beacon
from fairdraw.rules.drawing_terms import Terms
from fairdraw.rules.picks import pick
from fairdraw.rules.tickets import Seal
from fairdraw.storage import Storage, Tx, outbox
from fairdraw.storage.outbox import Event
from fairdraw.storage.tables import picks
from fairdraw.values.times import format_moment, from_ms
from fairdraw.wins.awards import award


def require_sealed(stored: StoredDrawing) -> tuple[Terms, Seal]:
    if stored.terms and stored.seal:
        return stored.terms, stored.seal
    raise NotOpen(
        f"the drawing {stored.drawing.id!r} is not sealed yet",
        Remedy(
            cli=f"after its close, run `fairdraw drawing seal {stored.campaign.id} {stored.drawing.id}`",
            api="after its close, a server seals it by itself",
            console="after its close, a server seals it by itself",
        ),
        state="open",
    )


def checked_signature(round: int, pasted: str, zone: tzinfo) -> str:
    """The round's signature as it is logged. A relay's whole answer will do. Raises InvalidRequest for all else."""
    if pasted.lstrip().startswith("{"):
        try:
            pasted = signature_in(pasted.strip().encode(errors="replace"), round)
        except WrongAnswer as fault:
            raise InvalidRequest(
                f"the pasted text {fault}; copy a relay's answer for round {round} whole"
            ) from None
    value = "".join(pasted.split()).lower().removeprefix('"signature":')
    signature = value.strip("\"',").removeprefix("0x")
    if not beacon.SIGNATURE.fullmatch(signature):
        raise InvalidRequest(
            f"a signature is 96 hexadecimal digits; copy the `signature` of round {round} whole, not its `randomness`"
        )
    if not beacon.is_signature_of(round, signature):
        due = format_moment(from_ms(beacon.due_ms(round), zone))
        raise InvalidRequest(
            f"this is not the signature of round {round} of drand's quicknet, which is due at {due}; "
            "it may be another round's or another chain's, so copy that round's"
        )
    return signature


def draw(storage: Storage, pool: Pool | None, stored: StoredDrawing, pasted: str, caller: Caller) -> None:
    terms, seal = require_sealed(stored)
    signature = checked_signature(terms.round, pasted, stored.rules.zone)
    if stored.signature:
        return
    order = pick(seal, signature, terms.places(), partial(page_of, storage, stored))

    def store(tx: Tx) -> None:
        locked = load_drawing(tx, stored.campaign.id, stored.drawing.id, lock=True)
        if locked.signature is None:
            require_unclosed(locked)
            _store_picks(tx, pool, locked, terms, signature, order)
            record(tx, caller, "drawing.draw", locked.subject)

    storage.write(store)


def _store_picks(
    tx: Tx, pool: Pool | None, stored: StoredDrawing, terms: Terms, signature: str, order: list[str]
) -> None:
    """Log every place. A reserve's entry is then the id of their win, even if that comes after the log has ended."""
    campaign = stored.campaign
    name = stored.drawing.id
    log.append(tx, campaign, "beacon", drawing=name, round=terms.round, signature=signature)
    now_ms = campaign.log_ms
    user_ids = user_ids_of(tx, stored, order)
    entries = []
    rows = []
    for place, alias in enumerate(order, 1):
        entries.append(log.extend(campaign, now_ms, "pick", drawing=name, place=place, player=alias))
        who = {"player": bytes.fromhex(alias), "user_id": user_ids[alias]}
        rows.append({"id": entries[-1][0], **stored.key, "place": place, **who})
    log.store_entries(tx, entries)
    if rows:
        tx.connection.execute(insert(picks), rows)
    save_campaigns(tx, [campaign])
    stored.change(tx, signature=signature, drawn_ms=now_ms)
    outbox.append_unless_rehearsal(tx, campaign.number, [Event("drawing.drawn", now_ms, stored.subject, ())])
    winners = [(row_id, prize) for (row_id, _, _), prize in zip(entries, terms.awards(), strict=False)]
    award(tx, pool, campaign, stored.rules, name, winners)
