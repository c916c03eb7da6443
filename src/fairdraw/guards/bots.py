"""Tells scripts from people, by a request and those that came before it. Pure."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from fairdraw.guards.windows import HIT, RequestFacts, Window
from fairdraw.rules.guards import EVIDENCE_MAX, GuardRules

EVIDENCE_MS = 3_600_000

# So many requests within so many milliseconds. Two quick presses of a "draw ten" button stay under both.
BURSTS = ((15, 1_000), (25, 5_000))

RHYTHM_REQUESTS = 19
RHYTHM_STRAYS = 2
RHYTHM_BEAT_MS_MIN = 50
# Both allow 30 ms of jitter either way. Much wider, and they take in people who tap through an animation.
RHYTHM_GAP_SPREAD_MS = 60
RHYTHM_GRID_SPREAD_MS = 63

# Only tools that no shop's app is built on. Public crawler lists also match okhttp, axios and phones' names.
_TOOLS = (
    "aiohttp",
    "apache-jmeter",
    "apachebench",
    "curl",
    "headlesschrome",
    "htmlunit",
    "httpie",
    "k6",
    "libwww-perl",
    "phantomjs",
    "postmanruntime",
    "python-httpx",
    "python-requests",
    "python-urllib",
    "scrapy",
    "wget",
)
_PATTERNS = {tool: re.compile(rf"\b{tool}\b", re.IGNORECASE) for tool in _TOOLS} | {
    # Phones and shops are called K6 and Curl too. So these count only at the start, where no other word
    # follows, or as the tool itself writes them: in lower case, with a version.
    "curl": re.compile(r"^(?i:curl\b(?![ %-]\w*[a-z]))|(?<![\w./%-])curl(?=/\d)"),
    "k6": re.compile(r"^(?i:k6\b(?![ %-]\w*[a-z]))|(?<![\w./%-])k6(?=/v?\d+\.\d+\.\d)"),
}


class BotSign(NamedTuple):
    """One sign that an account or a device is run by a script."""

    kind: str  # account or device
    name: str
    signal: str
    reason: str


class _Hit(NamedTuple):
    at_ms: float
    key: int
    partner: int
    address: int  # a mark, as are the two before


def judge(facts: RequestFacts, forgiven: Mapping[str, int]) -> list[BotSign]:
    """Find the signs of a script. `forgiven` has when each block was lifted: what came before is no evidence."""
    signs = []
    if facts.user_agent and (tool := _tool_in(facts.user_agent)):
        signs.append(
            BotSign("account", facts.user_id, "user_agent", f"its User-Agent is that of the tool {tool}")
        )
    for window in facts.windows:
        if len(window.hits) > HIT.size and window.kind != "address":
            since_ms = max(facts.at_ms - EVIDENCE_MS, forgiven.get(f"{window.kind}:{window.name}", 0))
            signals = _signals(facts.policy.rules, window.kind, _distinct_hits(window, since_ms))
            signs += [BotSign(window.kind, str(window.name), *signal) for signal in signals]
    return signs


@lru_cache(maxsize=2_048)
def _tool_in(user_agent: str) -> str | None:
    """The tool that a User-Agent names, as it is written there."""
    lowered = user_agent.lower()
    for tool in _TOOLS:
        # The plain search is much cheaper than the pattern, and rules out nearly everyone.
        if tool in lowered and (found := _PATTERNS[tool].search(user_agent)):
            return found[0]
    return None


def _distinct_hits(window: Window, since_ms: int) -> list[_Hit]:
    """A window's hits since a time, without retries."""
    seen = set()
    hits = []
    for hit in map(_Hit._make, HIT.iter_unpack(window.hits[-EVIDENCE_MAX * HIT.size :])):
        identity = (hit.key, hit.partner)
        if hit.at_ms > since_ms and not (hit.key and identity in seen):
            seen.add(identity)
            hits.append(hit)
    return hits


def _signals(rules: GuardRules, kind: str, hits: list[_Hit]) -> list[tuple[str, str]]:
    signals = []
    partners = len({hit.partner for hit in hits} - {0})
    if kind == "device" and 0 < rules.accounts_per_device < partners:
        signals.append(("many_accounts", f"{partners} accounts used this device within an hour"))
    if kind == "account":
        if 0 < rules.devices_per_account < partners:
            signals.append(("many_devices", f"it was used on {partners} devices within an hour"))
        addresses = len({hit.address for hit in hits} - {0})
        if 0 < rules.addresses_per_account < addresses:
            signals.append(("many_addresses", f"it was used from {addresses} addresses within an hour"))
    times = sorted(hit.at_ms for hit in hits)
    for count, within_ms in BURSTS:
        if len(times) >= count and (span_ms := times[-1] - times[-count]) < within_ms:
            signals.append(("speed", f"it made {count} requests in {span_ms / 1000:.1f} seconds"))
            break
    if len(times) >= RHYTHM_REQUESTS and (beat_ms := _beat_ms(times[-RHYTHM_REQUESTS:])):
        signals.append(("rhythm", f"its requests came like clockwork, every {beat_ms / 1000:.2f} seconds"))
    return signals


def _beat_ms(times: list[float]) -> float | None:
    """The period of requests that come like clockwork, or None.

    A loop that sleeps keeps its gaps alike. A timer's gaps vary twice as much, but it never drifts.
    """
    gaps = [later - earlier for earlier, later in pairwise(times)]
    usual_ms = median(gaps)
    # A pause is a person: a button that sends ten draws in a row is regular between presses.
    if usual_ms < RHYTHM_BEAT_MS_MIN or max(gaps) > 3 * usual_ms:
        return None
    if _spread(gaps) <= RHYTHM_GAP_SPREAD_MS:
        return usual_ms
    half = len(times) // 2
    beat_ms = median(later - earlier for earlier, later in zip(times, times[half:], strict=False)) / half
    offsets = [at_ms - index * beat_ms for index, at_ms in enumerate(times)]
    return beat_ms if _spread(offsets) <= RHYTHM_GRID_SPREAD_MS else None


def _spread(values: list[float]) -> float:
    """The narrowest range that holds all but the strays."""
    ordered = sorted(values)
    return min(high - low for low, high in zip(ordered, ordered[-RHYTHM_STRAYS - 1 :], strict=False))
