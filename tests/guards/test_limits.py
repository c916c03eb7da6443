"""Rate limits, in memory and in Redis."""

import random
import tracemalloc
from contextlib import closing

import pytest

from fairdraw import Fairdraw
from fairdraw.cache.redis import SharedCache
from fairdraw.errors import RateLimited
from fairdraw.guards.windows import KEYS, LocalWindows, Policy, SharedWindows, request_facts
from fairdraw.rules.guards import GuardRules
from fairdraw.settings import Settings
from fairdraw.values.addresses import Ranges, client_address, parse_address
from tests.guards.gate import Gate
from tests.support.campaigns import apply, players, rules
from tests.support.daemon import wait_until

START_MS = 1_800_000_000_000
IP = "203.0.113.7"


def request(player, ip=None, device=None, at_ms=0, campaign="c", **guards):
    policy = Policy(campaign, GuardRules(**guards))
    return request_facts(policy, START_MS + at_ms, player, None, ip and parse_address(ip), device, None)


@pytest.fixture(params=["memory", "redis"])
def refusals(request):
    """Gives each request's limit and wait, or None if it passes."""

    def facts(answer):
        if isinstance(answer, RateLimited):
            return answer.facts["limit"], answer.facts["retry_after"]
        return None

    def in_memory(each):
        try:
            return memory.admit(each.policy.campaign_id, each.at_ms, each.windows)
        except RateLimited as refusal:
            return refusal

    if request.param == "memory":
        memory = LocalWindows(10**7)
        yield lambda requests: [facts(in_memory(each)) for each in requests]
    else:
        with closing(SharedCache(request.getfixturevalue("redis_url"))) as redis:
            yield lambda requests: list(map(facts, SharedWindows(redis, 10**7).admit(requests)))


@pytest.mark.parametrize("ip", [IP, "10.0.0.1", "127.0.0.1", "0.0.0.0", "::1"])
def test_any_address_gets_200_at_once_and_no_more(refusals, ip):
    assert refusals([request(player, ip) for player in players(201)]) == [None] * 200 + [("address", 60)]
    later = [
        request("a", ip, at_ms=59_999),
        request("b", ip, campaign="other"),
        request("c", ip, at_ms=60_000),
    ]
    assert refusals(later) == [("address", 1), None, None]


def test_limit_holds_exactly_in_any_60_seconds(refusals):
    times = sorted(random.Random(1).choices(range(0, 900_000, 250), k=400))
    passed, expected = [], []
    for now in times:
        recent = [then for then in passed if now - then < 60_000]
        if len(recent) < 10:
            passed.append(now)
        expected.append(None if len(recent) < 10 else ("address", -((now - recent[0] - 60_000) // 1000)))

    assert (
        refusals([request(f"p{n}", IP, at_ms=t, requests_per_ip=10) for n, t in enumerate(times)]) == expected
    )


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("2001:db8:0:1::1", "2001:DB8:0:1:ffff::2", True),
        ("2001:db8:0:1::1", "2001:db8:0:2::1", False),
        (IP, f"::ffff:{IP}", True),
        (IP, f"{IP}:443", True),
        (f"::ffff:{IP}", "::ffff:203.0.113.8", False),
    ],
)
def test_one_subscriber_has_one_count(refusals, first, second, shared):
    answers = refusals([request("a", first, requests_per_ip=1), request("b", second, requests_per_ip=1)])

    assert answers == [None, ("address", 60) if shared else None]


def test_player_and_device_have_limits_of_their_own(refusals):
    assert refusals([request("alice") for _ in range(61)]) == [None] * 60 + [("account", 60)]
    assert refusals([request(p, device="d") for p in players(121)]) == [None] * 120 + [("device", 60)]
    assert not any(refusals([request(p, device="unknown") for p in players(121)]))
    assert not any(refusals([request("bob", requests_per_user=0) for _ in range(100)]))


def test_wait_is_that_of_the_slowest_limit(refusals):
    guards = {"requests_per_ip": 1, "requests_per_user": 1}
    earlier = [request("alice", **guards), request("bob", IP, at_ms=30_000, **guards)]

    assert refusals([*earlier, request("alice", IP, at_ms=40_000, **guards)]) == [None, None, ("address", 50)]


def test_gateway_escapes_only_the_address_limit(refusals):
    guards = {"gateways": ("203.0.113.0/24",), "requests_per_ip": 1, "requests_per_user": 1}

    assert refusals([request(player, IP, **guards) for player in "abcc"]) == [None] * 3 + [("account", 60)]


@pytest.mark.parametrize(
    ("peer", "headers", "client"),
    [
        ("198.51.100.1:80", [IP], "198.51.100.1"),
        ("10.0.0.1:80", [], "10.0.0.1"),
        ("10.0.0.1:80", [f"192.0.2.1, {IP}, 10.0.0.2"], IP),
        ("[::ffff:10.0.0.1]:80", ["192.0.2.1", IP], IP),
        ("10.0.0.1:80", [f"{IP}, nonsense"], "10.0.0.1"),
    ],
)
def test_forwarding_is_read_from_the_right_past_trusted_proxies(peer, headers, client):
    assert client_address(peer, headers, Ranges(["10.0.0.0/8"])) == parse_address(client)


def strangers(count):
    return [request(f"p{n}", f"10.0.{n >> 8}.{n & 255}", f"d{n}") for n in range(count)]


def test_memory_stays_within_its_bound():
    windows, requests = LocalWindows(200_000), strangers(4_000)
    tracemalloc.start()
    try:
        for each in requests:
            windows.admit("c", each.at_ms, each.windows)
        assert 50_000 < tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()


def test_redis_stays_within_its_bound(redis_url):
    with closing(SharedCache(redis_url)) as redis:
        windows, requests = SharedWindows(redis, 400_000), strangers(5_000)
        for first in range(0, len(requests), 50):
            windows.admit(requests[first : first + 50])

        used = redis.attempt(lambda client: sum(client.memory_usage(key, samples=0) or 0 for key in KEYS))
        assert 100_000 < used < 400_000


@pytest.mark.parametrize("limit", ["requests_per_ip", "requests_per_user"])
def test_servers_count_together_and_their_wait_is_true(sqlite_url, redis_url, clock, limit):
    with Fairdraw(sqlite_url, clock=clock, settings=Settings(redis_url=redis_url)) as app:
        apply(app)
        one, two = (Gate(app, clock, rules(guards={limit: 3})) for _ in "12")
        assert [one.draw("alice", ip=IP) for _ in range(3)] == ["mug"] * 3

        clock.advance(seconds=50)
        assert [two.answer("alice", ip=IP).facts["retry_after"] for _ in range(5)] == [10] * 5

        clock.advance(seconds=10)
        assert [two.draw("alice", ip=IP) for _ in range(3)] == ["mug"] * 3


@pytest.mark.parametrize(("fault", "cure"), [("freeze", "thaw"), ("crash", "start")])
def test_lost_redis_is_tried_once_and_memory_goes_on(sqlite_url, own_redis, clock, monkeypatch, fault, cure):
    monkeypatch.setattr("fairdraw.cache.redis.PROBE_EVERY_S", 0.05)
    with Fairdraw(sqlite_url, clock=clock, settings=Settings(redis_url=own_redis.url)) as app:
        apply(app)
        one, two = (Gate(app, clock, rules(guards={"requests_per_ip": 10})) for _ in "12")
        assert one.draw("first", ip=IP) == "mug"
        calls, send = [], app.redis._client.eval
        monkeypatch.setattr(app.redis._client, "eval", lambda *args: calls.append(1) or send(*args))

        getattr(own_redis, fault)()
        assert [one.draw(player, ip=IP) for player in players(10)] == ["mug"] * 9 + ["address"]
        assert len(calls) == 1

        getattr(own_redis, cure)()
        wait_until(lambda: app.redis.is_up, "Redis to be found again")
        assert {one.draw(player, ip="192.0.2.1") for player in players(10)} == {"mug"}
        assert two.draw("last", ip="192.0.2.1") == "address"
