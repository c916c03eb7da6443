"""A win's claim: its row, and its winner's answers, which are only ever stored encrypted."""

from collections.abc import Mapping, Sequence

import msgspec
from sqlalchemy import select, update

from fairdraw.campaigns.seeds import Seeds
from fairdraw.errors import Expired, Fault, InvalidDocument, InvalidRequest, LimitReached, NotOpen, Voided
from fairdraw.rules.claims import Claim
from fairdraw.rules.prizes import Prize
from fairdraw.storage import BatchChange, Tx, outbox
from fairdraw.storage.outbox import Event
from fairdraw.storage.tables import claims
from fairdraw.storage.win_rows import WinRow
from fairdraw.values.encryption import decrypt, encrypt
from fairdraw.values.fields import parse_lines
from fairdraw.values.text import shown
from fairdraw.wins.own import ClaimStanding

ANSWER_CHARS_MAX = 1_000
TIMES_ANSWERED_MAX = 100
_UNKNOWN_SHOWN_MAX = 5

# A new claim's row: its win, its campaign's number and its deadline.
ClaimRow = tuple[int, int, int | None]

open_claims = BatchChange.insert("claims", id="int", campaign="int", due_ms="int")


def claim_row(win: int, campaign_number: int, prize: Prize, at_ms: int) -> ClaimRow:
    return win, campaign_number, prize.claim_deadline_ms(at_ms)


def end_wait(tx: Tx, win: int) -> None:
    """See that a win never comes up for lapsing again."""
    tx.execute(update(claims).filter_by(id=win).values(due_ms=None))


def answer(tx: Tx, seeds: Seeds, win: WinRow, claim: ClaimStanding, given: Mapping[str, str]) -> bool:
    """Store a winner's answers, and say whether they are news. The caller holds the campaign's lock."""
    if claim.state in ("revoked", "lapsed"):
        raise _closed(claim)
    if win.user_id is None:
        raise NotOpen("this win's player was erased, so it cannot be claimed; ask the shop", state="erased")
    answers = _checked(claim, given)
    if claim.answered and load_answers(tx, seeds, [win]).get(win.id, {}) == answers:
        return False  # a retry, which may come after the win was fulfilled
    if claim.state not in ("open", "answered"):
        raise _closed(claim)
    times = tx.number(select(claims.c.times_answered).filter_by(id=win.id)) + 1
    if times > TIMES_ANSWERED_MAX:
        raise LimitReached(
            f"this claim was answered {TIMES_ANSWERED_MAX} times, which is the most; tell the shop what to correct",
            limit="answers",
            resets_at=None,
        )
    encrypted = None
    if answers:
        key = seeds.claim_key_of(tx, win.campaign_number)
        encrypted = encrypt(key, msgspec.json.encode(answers), bound_to=win.public_id)
    now_ms = tx.now_ms()
    change = update(claims).filter_by(id=win.id)
    tx.execute(change.values(answers=encrypted, answered_ms=now_ms, times_answered=times, due_ms=None))
    event = Event("win.claimed", now_ms, f"{win.public_id}.{times}", (win.id,))
    outbox.append_unless_rehearsal(tx, win.campaign_number, [event])
    return True


def load_answers(tx: Tx, seeds: Seeds, wins: Sequence[WinRow]) -> dict[int, dict[str, str]]:
    """The answers of those of one campaign's wins that have any, by row."""
    answered = {win.id: win for win in wins if win.answered_ms is not None}
    query = select(claims.c.id, claims.c.answers).where(
        claims.c.id.in_(answered), claims.c.answers.is_not(None)
    )
    stored = tx.execute(query).all()
    if not stored:
        return {}
    key = seeds.claim_key_of(tx, wins[0].campaign_number)
    return {
        row: msgspec.json.decode(decrypt(key, encrypted, bound_to=answered[row].public_id))
        for row, encrypted in stored
    }


def _closed(claim: ClaimStanding) -> Exception:
    if claim.state == "revoked":
        return Voided("this win was revoked, so it cannot be claimed; ask the shop why")
    if claim.state == "fulfilled":
        return NotOpen(
            "this prize was handed over, so its claim is final; tell the shop what to correct",
            state="fulfilled",
        )
    deadline = claim.deadline.isoformat() if claim.deadline else None
    return Expired(f"this prize had to be claimed before {deadline}", deadline=deadline)


def _checked(claim: Claim, given: Mapping[str, str]) -> dict[str, str]:
    """Every field and no other, in the prize's order. No message repeats an answer."""
    if not isinstance(given, Mapping):
        raise InvalidRequest("answers must give a text for each of the claim's fields")
    asked = f"send only {', '.join(claim.fields)}" if claim.fields else "this prize asks for nothing"
    unknown = [name for name in given if name not in claim.fields]
    faults = [
        Fault("answers", f"{shown(name)} is not a field; {asked}") for name in unknown[:_UNKNOWN_SHOWN_MAX]
    ]
    answers = {}
    for name in claim.fields:
        try:
            answers[name] = parse_lines(given.get(name, ""), ANSWER_CHARS_MAX)
        except ValueError as error:
            faults.append(Fault(f"answers.{name}", str(error)))
    if faults:
        raise InvalidDocument("", faults)
    return answers
