"""Model-made people and scripts. Each kind yields one group's requests, timed in seconds from its start."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from math import log
from random import Random
from typing import NamedTuple

BROWSERS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Version/18.1 Safari/604.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
)
APPS = (
    "okhttp/4.12.0",
    "axios/1.7.9",
    "Shop/412 CFNetwork/1568.200.51 Darwin/24.1.0",
    "Dart/3.5 (dart:io)",
    "Dalvik/2.1.0 (Linux; U; Android 13; CUBOT KingKong 9)",
    "Mozilla/5.0 (Linux; Android 10; CUBOT_X30) AppleWebKit/537.36 Chrome/120.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Mobile/15E148 MicroMessenger/8.0.49 NetType/4G",
    "Mozilla/5.0 (Linux; Android 14; K6; wv) Chrome/130.0.0.0 Mobile Safari/537.36 Instagram 356.0.0.41",
)
TOOLS = (
    "curl/8.5.0",
    "Wget/1.21.4",
    "python-requests/2.32.3",
    "Python/3.12 aiohttp/3.11.9",
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 HeadlessChrome/131.0.0.0 Safari/537.36",
)
RUN_MIN, RUN_MAX = 200, 600


class Client(NamedTuple):
    account: int
    device: int
    address: int
    user_agent: str


class Request(NamedTuple):
    at_s: float
    key: int
    client: Client


Kind = Callable[[Random], Iterator[Request]]


def _client(rng: Random) -> Client:
    return Client(rng.getrandbits(48), rng.getrandbits(48), rng.getrandbits(32), rng.choice(BROWSERS))


def _about(rng: Random, median: float, sigma: float) -> float:
    return rng.lognormvariate(log(median), sigma)


def _sent(rng: Random, at_s: float, client: Client) -> Request:
    """Over a home or mobile connection, with a new key."""
    return Request(at_s + _about(rng, 0.04, 0.5), rng.getrandbits(63), client)


def _plays(rng: Random, most: int) -> Iterator[float]:
    return accumulate(1 + _about(rng, 6, 0.8) for _ in range(rng.randint(1, most)))


def casual(rng: Random) -> Iterator[Request]:
    client = _client(rng)
    return (_sent(rng, at_s, client) for at_s in _plays(rng, 5))


def taps(rng: Random) -> Iterator[Request]:
    client = _client(rng)
    for at_s in _plays(rng, 10):
        for _ in range(rng.choice((2, 3))):
            yield _sent(rng, at_s, client)
            at_s += rng.uniform(0.06, 0.25)


def retries(rng: Random) -> Iterator[Request]:
    """The app retries on a timer, so these really are clockwork."""
    client, timer_s, waited_s = _client(rng), rng.choice((1.5, 2, 5)), 0.0
    for at_s in _plays(rng, 3):
        key = rng.getrandbits(63)
        for _ in range(rng.randint(2, 25)):
            yield _sent(rng, at_s + waited_s, client)._replace(key=key)
            waited_s += timer_s


def family(rng: Random) -> Iterator[Request]:
    tablet, at_s = _client(rng), 0.0
    for _ in range(rng.randint(2, 7)):
        client, start_s = tablet._replace(account=rng.getrandbits(48)), at_s + _about(rng, 40, 0.6)
        for after_s in _plays(rng, 5):
            at_s = start_s + after_s
            yield _sent(rng, at_s, client)


def colleagues(rng: Random) -> Iterator[Request]:
    """At most 198 requests, so within the address's limit."""
    office = rng.getrandbits(32)
    for _ in range(rng.randint(10, 66)):
        client, start_s = _client(rng)._replace(address=office), rng.uniform(0, 30)
        yield from (_sent(rng, start_s + at_s, client) for at_s in _plays(rng, 3))


def roaming(rng: Random) -> Iterator[Request]:
    client = _client(rng)
    for at_s in accumulate(_about(rng, 60, 1) for _ in range(rng.randint(3, 15))):
        if rng.random() < 0.35:
            client = client._replace(address=rng.getrandbits(32))
        yield _sent(rng, at_s, client)


def apps(rng: Random) -> Iterator[Request]:
    client = _client(rng)._replace(user_agent=rng.choice(APPS))
    return (_sent(rng, at_s, client) for at_s in _plays(rng, 5))


def wheel(rng: Random) -> Iterator[Request]:
    """Waits for the animation, then reacts."""
    client, spin_s, reaction_s = _client(rng), rng.uniform(2, 6), rng.uniform(0.3, 1.5)
    gaps = (spin_s + _about(rng, reaction_s, 0.45) for _ in range(rng.randint(10, 60)))
    return (_sent(rng, at_s, client) for at_s in accumulate(gaps))


def impatient(rng: Random) -> Iterator[Request]:
    """Taps all through the animation, so the first tap after it lands within one tap's time."""
    client, spin_s, tap_s = _client(rng), rng.uniform(2, 6), rng.uniform(0.16, 0.35)
    gaps = (spin_s + _about(rng, 0.04, 0.5) + rng.uniform(0, tap_s) for _ in range(rng.randint(10, 60)))
    return (_sent(rng, at_s, client) for at_s in accumulate(gaps))


def draw_ten(rng: Random) -> Iterator[Request]:
    """The page sends its ten at once, or each when the last is answered."""
    client, at_s, round_trip_s = _client(rng), 0.0, rng.choice((0, rng.uniform(0.05, 0.3)))
    for _ in range(rng.randint(1, 5)):
        for _ in range(10):
            yield _sent(rng, at_s, client)
            at_s += round_trip_s
        at_s += 1 + _about(rng, 5, 0.5)


def _script(rng: Random, gap_s: Callable[[], float], **changing: int) -> Iterator[Request]:
    """`changing` names the fields that rotate, and through how many values."""
    client, at_s = _client(rng), 0.0
    for n in range(rng.randint(RUN_MIN, RUN_MAX)):
        at_s += gap_s()
        now = client._replace(**{name: getattr(client, name) ^ n % size for name, size in changing.items()})
        yield Request(at_s + rng.uniform(-0.03, 0.03), rng.getrandbits(63), now)


def _irregular(rng: Random, fastest_s: float = 1, slowest_s: float = 10) -> Callable[[], float]:
    mean_s = rng.uniform(fastest_s, slowest_s)
    return lambda: rng.expovariate(1 / mean_s)


def _beat_s(rng: Random) -> float:
    return 0.1 * float(600 ** rng.random())


def hammering(rng: Random) -> Iterator[Request]:
    return _script(rng, _irregular(rng, 0.005, 0.1))


def clockwork(rng: Random) -> Iterator[Request]:
    beat_s = _beat_s(rng)
    return _script(rng, lambda: beat_s)


def sleep_loop(rng: Random) -> Iterator[Request]:
    """Sleeps after each answer, so the network's delays add up."""
    beat_s = _beat_s(rng)
    return _script(rng, lambda: beat_s + _about(rng, 0.04, 0.3))


def account_farm(rng: Random) -> Iterator[Request]:
    return _script(rng, _irregular(rng), account=rng.randint(20, RUN_MAX))


def device_farm(rng: Random) -> Iterator[Request]:
    return _script(rng, _irregular(rng), device=rng.randint(20, RUN_MAX))


def proxies(rng: Random) -> Iterator[Request]:
    return _script(rng, _irregular(rng), address=rng.randint(20, RUN_MAX))


def tool(rng: Random) -> Iterator[Request]:
    user_agent = rng.choice(TOOLS)
    for request in _script(rng, _irregular(rng)):
        yield request._replace(client=request.client._replace(user_agent=user_agent))


def one_address(rng: Random) -> Iterator[Request]:
    return _script(rng, _irregular(rng, 0.01, 0.2), account=RUN_MAX, device=RUN_MAX)


def fresh_identities(rng: Random) -> Iterator[Request]:
    return _script(rng, _irregular(rng), account=RUN_MAX, device=RUN_MAX, address=RUN_MAX)


def human_pace(rng: Random) -> Iterator[Request]:
    return _script(rng, lambda: rng.uniform(2, 10))


PEOPLE: dict[str, Kind] = {
    "Casual players": casual,
    "Double and triple taps": taps,
    "Retries with the same key": retries,
    "A family on one tablet": family,
    "Colleagues behind one address": colleagues,
    "Phones that change address": roaming,
    "In-app browsers and apps' clients": apps,
    "Many chances at a wheel's pace": wheel,
    "The same, tapping all through the spin": impatient,
    'A "draw ten" button': draw_ten,
}
SCRIPTS: dict[str, Kind] = {
    "Hammering, 10 to 200 a second": hammering,
    "Clockwork, every 0.1 to 60 s": clockwork,
    "A loop that sleeps 0.1 to 60 s": sleep_loop,
    "Many accounts on one device": account_farm,
    "One account on many devices": device_farm,
    "One account through rotating proxies": proxies,
    "A tool's User-Agent": tool,
    "Many accounts and devices from one address": one_address,
    "Evasive: new account, device and address each time": fresh_identities,
    "Evasive: one account, random waits of 2 to 10 s": human_pace,
}
