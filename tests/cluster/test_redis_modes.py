"""Redis in cluster mode, and users with fewer rights."""

import re
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis

from fairdraw import Fairdraw
from fairdraw.events.stream import STREAM, StreamSender
from fairdraw.operations.doctor.redis import examine_redis
from fairdraw.settings import Settings
from fairdraw.values.times import system_clock
from tests.events.inbox import wait_for_backlog
from tests.guards.gate import Gate
from tests.support.campaigns import CAMPAIGN, apply, rules
from tests.support.daemon import wait_until
from tests.support.ports import Ports
from tests.support.redis import Redis

FEATURES = ("guards", "pool", "stream")
GUARDS = {"requests_per_user": 1}
SLOTS = 16_384


@contextmanager
def cluster_node(first_slot, last_slot):
    with Ports() as bus, Redis(**{"cluster-enabled": "yes", "cluster-port": str(bus.first)}) as node:
        assert node.send(f"CLUSTER ADDSLOTSRANGE {first_slot} {last_slot}") == "+OK"
        node.bus_port = bus.first
        yield node


def cluster_fact(node, name):
    with redis.Redis.from_url(node.url) as client:
        return client.execute_command("CLUSTER INFO")[name]


def user_url(server, changes=""):
    """A user with the manual's rights, and then these changes."""
    manual = (Path(__file__).parents[2] / "docs/operating/servers.md").read_text()
    assert server.send(f"{re.search('ACL SETUSER .*', manual)[0]} {changes}") == "+OK"
    return server.url.replace("//", "//fairdraw:PASSWORD@")


def levels(url):
    return {verdict.check: verdict.level for verdict in examine_redis(url, system_clock)}


@pytest.fixture
def open_app(sqlite_url, clock, monkeypatch):
    monkeypatch.setattr("fairdraw.cache.redis.WAIT_S", 5)  # a loaded machine is no outage
    with ExitStack() as stack:

        def open_app(url):
            settings = Settings(redis_url=url, code_pool_size=5)
            app = stack.enter_context(Fairdraw(sqlite_url, clock=clock, settings=settings))
            apply(app, guards=GUARDS)
            app.code_sets.create("gifts")
            app.stream = app.events.add_stream()
            stack.callback(app.events.start_delivery())
            return app

        yield open_app


def limits_are_shared(app, clock, player="alice"):
    one, two = (Gate(app, clock, rules(guards=GUARDS)) for _ in "12")
    assert one.draw(player) == "mug"
    return two.draw(player) != "mug"


def pool_works(app):
    app.pool.refill(app.storage)
    app.codes.issue("gifts", 2)
    return app.code_sets.get("gifts").pool == 3


def stream_error(app):
    wait_until(lambda: app.events.receivers().receivers[0].error, "the stream's error")
    return app.events.receivers().receivers[0].error


def refused(app):
    assert app.redis.is_up
    return {feature for feature in FEATURES if app.redis.refusal(feature)}


def assert_all_works(app, clock, server):
    app.draw(CAMPAIGN, "winner")
    wait_for_backlog(app, app.stream)
    assert server.send(f"XLEN {STREAM}") == ":1"
    assert limits_are_shared(app, clock) and pool_works(app)
    assert refused(app) == set()
    assert set(levels(app.settings.redis_url).values()) == {"ok"}


def test_everything_works_on_a_cluster_of_one_shard(open_app, clock):
    with cluster_node(0, SLOTS - 1) as node:
        wait_until(lambda: cluster_fact(node, "cluster_state") == "ok", "the cluster")
        app = open_app(user_url(node))
        assert_all_works(app, clock, node)

        node.flush()
        wait_until(lambda: node.send(f"XLEN {STREAM}") == ":2", "the lost events to be added again")


def test_everything_works_with_the_manuals_rights(open_app, own_redis, clock):
    assert_all_works(open_app(user_url(own_redis)), clock, own_redis)


def test_doctor_names_a_cluster_of_two_shards():
    with cluster_node(0, 99) as one, cluster_node(100, SLOTS - 1) as two:
        assert one.send(f"CLUSTER MEET 127.0.0.1 {two.port} {two.bus_port}") == "+OK"
        wait_until(lambda: cluster_fact(one, "cluster_size") == "2", "the nodes to meet")

        assert levels(one.url) == {"shards": "failure"}


def test_without_scripts_the_pool_works_and_the_rest_resumes_with_the_right(
    open_app, own_redis, clock, caplog
):
    url = user_url(own_redis, "-eval")
    app = open_app(url)

    assert not limits_are_shared(app, clock)
    assert "refuses the stream's script" in stream_error(app)
    assert pool_works(app)
    assert refused(app) == {"guards", "stream"}
    assert caplog.text.count("Redis refuses one feature") == 2
    assert levels(url) == {"reachable": "ok", "scripts": "failure", "version": "ok", "clock": "ok"}

    user_url(own_redis)
    wait_until(lambda: clock.advance(seconds=1) or own_redis.send(f"XLEN {STREAM}") == ":2", "the events")


def test_a_refused_stream_leaves_the_limits_shared(open_app, own_redis, clock):
    app = open_app(user_url(own_redis, "-xadd"))
    app.draw(CAMPAIGN, "winner")

    assert "fairdraw doctor" in stream_error(app)
    assert limits_are_shared(app, clock) and pool_works(app)
    assert refused(app) == {"stream"}


def test_a_broken_pool_leaves_the_limits_shared(open_app, own_redis, clock):
    app = open_app(own_redis.url)
    own_redis.send("SET fairdraw:pool:gifts mine")
    app.pool.refill(app.storage)

    assert len(app.codes.issue("gifts", 2)) == 2
    assert limits_are_shared(app, clock)
    assert refused(app) == {"pool"}


def test_doctor_goes_on_past_commands_that_only_it_needs(own_redis):
    found = levels(user_url(own_redis, "-info -time"))

    assert found == {"reachable": "ok", "scripts": "ok", "version": "unknown", "clock": "unknown"}


def test_a_stream_outside_a_cluster_keeps_the_life_that_it_had(open_app, own_redis):
    own_redis.send(f"XADD {STREAM} * id old")
    own_redis.send(f"SET {STREAM}:life earlier")

    assert StreamSender(open_app(own_redis.url).redis).send([]).note.startswith("earlier")
