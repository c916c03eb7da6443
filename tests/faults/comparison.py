"""Compares what clients were told with what the database holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import select

from fairdraw import Fairdraw, FairdrawError
from fairdraw.audit.verify import verify_audit
from fairdraw.storage import Tx, tables
from tests.faults.traffic import DRAWS_PER_USER, STOCKS, Request

EXPECTED_REFUSALS = {"draw": "limit_reached", "redemption": "already_redeemed"}


class DrawFacts(NamedTuple):
    id: str
    n: int
    prize: str | None
    code: str | None
    receipt: str


class RedemptionFacts(NamedTuple):
    id: str
    code: str
    reference: str
    status: str


class Facts(NamedTuple):
    draws: list[DrawFacts]
    redemptions: list[RedemptionFacts]


def granted(requests: Sequence[Request], kind: str) -> list[Request]:
    return [request for request in requests if request.kind == kind and request.last.status == 200]


def answered_facts(requests: Sequence[Request]) -> Facts:
    draws = [request.last.body for request in granted(requests, "draw")]
    uses = [request.last.body for request in granted(requests, "redemption")]
    return Facts(
        [DrawFacts(d["id"], d["n"], d["prize"] and d["prize"]["id"], d["code"], d["receipt"]) for d in draws],
        [RedemptionFacts(u["id"], u["code"], u["reference"], u["status"]) for u in uses],
    )


def stored_facts(tx: Tx, campaign: str) -> Facts:
    """Read from the tables, with none of the code that makes answers."""
    draws, uses, codes = tables.draws, tables.uses, tables.codes
    number = tx.execute(
        select(tables.campaigns.c.number).where(tables.campaigns.c.id == campaign)
    ).scalar_one()
    draw_rows = tx.execute(select(draws).where(tables.owned_by(draws, number))).all()
    use_rows = tx.execute(
        select(uses, codes.c.code.label("digits"))
        .join(codes, codes.c.id == uses.c.code)
        .where(uses.c.reference.startswith(f"order-{campaign}-"))
    ).all()
    return Facts(
        [
            DrawFacts(f"{campaign}.{d.id & tables.POSITION_MASK}", d.n, d.prize, d.code, d.receipt.hex())
            for d in draw_rows
        ],
        [RedemptionFacts(f"{u.code:x}-{u.n}-{u.tag}", u.digits, u.reference, u.status) for u in use_rows],
    )


def counted(problem: str, examples: Iterable[object]) -> Iterator[str]:
    if found := list(examples):
        yield f"{problem}: {len(found)}, such as {found[0]}"


def compare(requests: Sequence[Request], stored: Facts) -> Iterator[str]:
    """Every request was retried to its end, so answers and rows must match one to one."""
    answered = answered_facts(requests)
    for kind, told, kept in zip(Facts._fields, answered, stored, strict=True):
        yield from counted(f"answered {kind} lost or changed", Counter(told) - Counter(kept))
        yield from counted(f"stored {kind} that no one was told of", Counter(kept) - Counter(told))
    for facts, source in ((answered, "answers"), (stored, "database")):
        given = Counter(draw.prize for draw in facts.draws)
        yield from counted(f"prizes oversold in the {source}", (p for p in STOCKS if given[p] > STOCKS[p]))
        yield from counted(f"codes given twice in the {source}", _past(1, (d.code for d in facts.draws)))
        yield from counted(f"codes used twice in the {source}", _past(1, (r.code for r in facts.redemptions)))
    players = [request.body["user_id"] for request in granted(requests, "draw")]
    yield from counted("players past their limit", _past(DRAWS_PER_USER, players))

    used_up = {*_past(DRAWS_PER_USER - 1, players), *(each.code for each in answered.redemptions)}
    refused = (request for request in requests if request.last.status != 200)
    yield from counted(
        "requests unanswered or wrongly refused",
        (
            f"{each.key}: {each.last.status} {each.last.body}"
            for each in refused
            if not _is_due(each, used_up)
        ),
    )


def audit(app: Fairdraw, campaign: str, draws: int) -> Iterator[str]:
    """Closes the campaign."""
    yield from counted("problems found by `check`", app.check().problems)
    app.campaigns.close(campaign)
    with TemporaryDirectory(prefix="fairdraw-") as folder:
        try:
            app.export_audit(campaign, file := Path(folder, "audit.jsonl"))
            if (verified := verify_audit(file).draws) != draws:
                yield f"the audit has {verified} draws, and {draws} were answered"
        except FairdrawError as error:
            yield str(error)


def _past(limit: int, values: Iterable[str | None]) -> list[str]:
    return [value for value, count in Counter(values).items() if value and count > limit]


def _is_due(refused: Request, used_up: set[str]) -> bool:
    reason = (refused.last.body or {}).get("reason")
    subject = refused.body["user_id" if refused.kind == "draw" else "code"]
    return reason == EXPECTED_REFUSALS[refused.kind] and subject in used_up
