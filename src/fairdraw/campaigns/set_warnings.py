"""Prizes and exchanges that their code sets cannot serve. None is a fault: codes and dates may follow."""

from collections.abc import Iterator, Mapping

from fairdraw.codes.inventory import Availability, Shortage
from fairdraw.codes.sets import CodeSet
from fairdraw.rules.model import Prize, Rules
from fairdraw.values.times import from_ms, to_ms

NOTICE_MS = 30 * 86_400_000  # how far ahead a campaign with no end is warned

_SHORTAGES: dict[Shortage, str] = {
    "voided": "was voided; give the prize another set",
    "expired": "has expired; move its expiry, or give the prize another set",
    "codes_expired": "holds only codes that have expired; import new ones",
    "empty": "has no codes to give; import some",
    "exhausted": "has used up all codes of its length; give the prize a set with longer codes",
}


def prize_warnings(
    rules: Rules, prize: Prize, code_set: CodeSet, available: Availability, now_ms: int
) -> Iterator[str]:
    name = f'its code set "{code_set.id}"'
    if available.shortage:
        yield f'the prize "{prize.id}" cannot be won, and shows as sold out: {name} {_SHORTAGES[available.shortage]}'
        return
    if expiry := _early_expiry(rules, code_set, code_set.expires_ms, now_ms):
        yield f'the prize "{prize.id}" will stop early: {name} expires at {expiry}; move that expiry'
    if expiry := _early_expiry(rules, code_set, available.first_expiry_ms, now_ms):
        yield (
            f'the prize "{prize.id}" may stop early: {name} holds codes that expire from {expiry}; '
            "import some that last longer"
        )


def exchange_warnings(rules: Rules, sets: Mapping[str, CodeSet], now_ms: int) -> Iterator[str]:
    for exchange in rules.exchanges:
        if problem := _exchange_problem(rules, sets[exchange.code_set], now_ms):
            yield f'the exchange of "{exchange.code_set}" {problem}'


def _exchange_problem(rules: Rules, code_set: CodeSet, now_ms: int) -> str | None:
    if code_set.source == "partner":
        return "can never work: a partner's codes are not redeemed here; use a generated or an imported set"
    if code_set.voided_ms is not None:
        return "can never work: that set was voided; use another"
    if code_set.is_over(now_ms):
        return "refuses each code without a later expiry of its own: that set has expired; move its expiry"
    if rules.ends and code_set.valid_from_ms is not None and code_set.valid_from_ms >= to_ms(rules.ends):
        return "can never work: that set is not valid until the campaign has ended; move its valid_from"
    if expiry := _early_expiry(rules, code_set, code_set.expires_ms, now_ms):
        return f"will stop early: that set expires at {expiry}; move that expiry"
    return None


def _early_expiry(rules: Rules, code_set: CodeSet, expiry_ms: int | None, now_ms: int) -> str | None:
    """An expiry in words, if it cuts the campaign short."""
    if expiry_ms is None:
        return None
    when = from_ms(expiry_ms, code_set.zone).isoformat(timespec="seconds")
    if rules.starts and expiry_ms <= to_ms(rules.starts):
        return f"{when}, before the campaign starts"
    if rules.ends and expiry_ms < to_ms(rules.ends):
        return f"{when}, before the campaign ends"
    if not rules.ends and expiry_ms < now_ms + NOTICE_MS:
        return f"{when}, and the campaign has no end"
    return None
