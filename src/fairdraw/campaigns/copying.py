"""The rules of a copy or a rehearsal of a campaign, with code sets of its own."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fairdraw.access.limits import REHEARSAL_SUFFIX
from fairdraw.campaigns import log
from fairdraw.campaigns.code_sets import sets_in
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.versions import load_rules
from fairdraw.campaigns.views import is_over
from fairdraw.codes.sets import CodeSet, load_sets, spec_of
from fairdraw.errors import Fault, InvalidDocument, InvalidRequest
from fairdraw.rules.code_sets import CodeSetSpec
from fairdraw.rules.drawing_terms import window_of
from fairdraw.rules.drawings import Drawing
from fairdraw.rules.edits import listed_faults
from fairdraw.rules.file import parse_rules
from fairdraw.rules.model import Rules
from fairdraw.rules.redating import moved, rehearsed
from fairdraw.storage import Tx
from fairdraw.storage.placements import placed_elsewhere
from fairdraw.values.fields import ID_CHARS_MAX, Table
from fairdraw.values.times import format_end, from_ms, to_ms

REHEARSAL_MS = 7 * 86_400_000
# Test codes have a format to themselves, so they use up none of a short one that real sets share.
TEST_PREFIX = "TEST"
TEST_LENGTH = 8


class Wanted(Struct, frozen=True):
    """What is asked of a copy. Dates are as in a campaign file."""

    new_id: str
    starts: date | str | None
    ends: date | str | None
    rehearsal: bool


class Original(Struct, frozen=True):
    rules: Rules
    sets: list[CodeSet]  # all that it uses, as they are now
    created: datetime
    is_over: bool


class Copy(Struct, frozen=True):
    rules: Rules
    warnings: list[str]


def load_original(campaign_id: str, tx: Tx) -> Original:
    campaign = load_campaign(tx, campaign_id, lock=False)
    rules = load_rules(tx, campaign)
    if rules.rehearsal:
        raise InvalidRequest(
            f"{campaign_id!r} is a rehearsal, whose dates and code sets are not the real ones; "
            "copy the campaign that it rehearses"
        )
    sets = load_sets(tx, sets_in(rules), lock=False)
    created = from_ms(log.created_ms(tx, campaign))
    over = is_over(rules, campaign.status, campaign.time_at(tx.now_ms()))
    return Original(rules, [sets[name] for name in sorted(sets)], created, over)


def plan_copy(original: Original, wanted: Wanted, tx: Tx) -> Copy:
    """Work out the copy, in the database that will hold it. It changes nothing."""
    now_ms = tx.now_ms()
    starts, ends = _read_wanted(original.rules, wanted)
    rules = _with_own_sets(tx, original, wanted.new_id)
    if wanted.rehearsal:
        rules, warnings = _without_secrets(rules, keep_lists=False)
        rules = replace(
            rules, rehearsal=True, database=None, code_sets=tuple(map(_for_tests, rules.code_sets))
        )
        rules = rehearsed(rules, ends or from_ms(now_ms + REHEARSAL_MS).replace(microsecond=0), now_ms)
    else:
        rules = moved(rules, starts, ends, original.created)
        rules, warnings = _without_secrets(rules, keep_lists=original.is_over)
        warnings += _launch_warnings(rules, now_ms)
        warnings += _late_drawings(original.rules, rules)
    if faults := list(_date_faults(rules, wanted, now_ms)):
        raise InvalidDocument("", faults)
    return Copy(parse_rules(msgspec.to_builtins(rules), "the copy"), warnings)


def _read_wanted(rules: Rules, wanted: Wanted) -> tuple[datetime | None, datetime | None]:
    table = Table(msgspec.structs.asdict(wanted))
    new_id = table.required_id("new_id")
    dates = table.period("starts", "ends", rules.zone)
    if wanted.rehearsal and table.has("starts"):
        table.fault("starts", "is not for a rehearsal, which opens at once; leave it out")
    if new_id.endswith(REHEARSAL_SUFFIX) and not wanted.rehearsal:
        table.fault("new_id", f'ends in "{REHEARSAL_SUFFIX}", but this copy would be real; choose another')
    table.raise_faults("")
    return dates


def _with_own_sets(tx: Tx, original: Original, new_id: str) -> Rules:
    rules = original.rules
    ids: dict[str | None, str] = {}
    for code_set in original.sets:
        names = _set_ids(new_id, code_set.id.removeprefix(f"{rules.id}-"))
        ids[code_set.id] = next(name for name in names if name not in ids.values() and _is_free(tx, name))
    drawings = tuple(
        replace(each, prizes=tuple(replace(prize, code_set=ids.get(prize.code_set)) for prize in each.prizes))
        for each in rules.drawings
    )
    return replace(
        rules,
        id=new_id,
        code_sets=tuple(replace(spec_of(each), id=ids[each.id]) for each in original.sets),
        exchanges=tuple(replace(each, code_set=ids[each.code_set]) for each in rules.exchanges),
        prizes=tuple(replace(each, code_set=ids.get(each.code_set)) for each in rules.prizes),
        drawings=drawings,
    )


def _set_ids(campaign_id: str, name: str) -> Iterator[str]:
    """The ids that a copied set may take, best first."""
    whole = f"{campaign_id}-{name}"
    yield whole[:ID_CHARS_MAX]
    for number in count(2):
        yield f"{whole[: ID_CHARS_MAX - len(str(number)) - 1]}-{number}"


def _is_free(tx: Tx, set_id: str) -> bool:
    return not load_sets(tx, [set_id], lock=False) and not placed_elsewhere(tx, "code_set", [set_id])


def _for_tests(spec: CodeSetSpec) -> CodeSetSpec:
    """A set that makes its own codes, also in place of a partner's or an imported one."""
    return replace(
        spec, source=None, alphabet="alphanumeric", prefix=TEST_PREFIX, length=TEST_LENGTH, check_digit=None
    )


def _without_secrets(rules: Rules, *, keep_lists: bool) -> tuple[Rules, list[str]]:
    """Put random moments in place of listed ones. Closing the copy would publish them, and so the original's."""
    prizes = []
    warnings = []
    for prize in rules.prizes:
        if isinstance(prize.moments, tuple):
            if keep_lists and not any(listed_faults(rules, prize)):
                problem = (
                    "has the original's moments, moved along, and its audit file shows those; list new ones"
                )
            else:
                prize = replace(prize, moments="random")
                problem = "has random moments in place of the original's list; list its own if it needs them"
            warnings.append(f'the prize "{prize.id}" {problem}')
        prizes.append(prize)
    return replace(rules, prizes=tuple(prizes)), warnings


def _date_faults(rules: Rules, wanted: Wanted, now_ms: int) -> Iterator[Fault]:
    def shown(moment: datetime) -> str:
        return f"{moment.astimezone(rules.zone):%Y-%m-%d %H:%M}"

    if rules.ends and to_ms(rules.ends) <= now_ms:
        field = "starts" if wanted.ends is None else "ends"
        yield Fault(field, f"the copy would have ended already, at {shown(rules.ends)}; give a later date")
        return
    for drawing in rules.drawings:
        name = f'the drawing "{drawing.id}"'
        if drawing.closes and to_ms(drawing.closes) <= now_ms:
            yield Fault("starts", f"{name} would have closed at {shown(drawing.closes)}; give a later date")
        elif drawing.opens and rules.ends and drawing.opens >= rules.ends:
            yield Fault("ends", f"{name} would not open until {shown(drawing.opens)}; give a later date")


def _late_drawings(original: Rules, rules: Rules) -> Iterator[str]:
    """A copy that is made shorter can leave a drawing's close behind its end."""
    for old, new in zip(original.drawings, rules.drawings, strict=True):
        if _closes_after_the_end(rules, new) and not _closes_after_the_end(original, old):
            closes = format_end(from_ms(window_of(rules, new).closes_ms, rules.zone))
            yield f'the drawing "{new.id}" closes at {closes}, after the copy ends; move that before its first ticket'


def _closes_after_the_end(rules: Rules, drawing: Drawing) -> bool:
    return bool(drawing.closes and rules.ends and drawing.closes > rules.ends)


def _launch_warnings(rules: Rules, now_ms: int) -> Iterator[str]:
    if rules.starts is None or to_ms(rules.starts) <= now_ms:
        yield "the copy has started already, and gives real prizes; pause it if it is not ready"
    on_packs = {exchange.code_set for exchange in rules.exchanges}
    for spec in rules.code_sets:
        if spec.source == "partner":
            yield f'the new set "{spec.id}" is empty; import the partner\'s codes'
        elif spec.source == "imported":
            yield f'the new set "{spec.id}" is empty; import its codes'
        elif spec.id in on_packs:
            yield f'the new set "{spec.id}" is exchanged for chances; generate its codes, to print or send'
