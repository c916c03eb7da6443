"""Two servers share their limits, also after Sentinel has replaced their Redis."""

import subprocess
from contextlib import closing

import pytest

from fairdraw.cache.redis import SharedCache
from fairdraw.errors import SetupError
from tests.api.shop import Shop, draws
from tests.support import require
from tests.support.daemon import wait_until
from tests.support.load import new_players
from tests.support.ports import Ports
from tests.support.redis import Redis
from tests.support.sentinel import SERVICE, Sentinel, client_of, follow

LIMIT = 4


def admitted(clients, campaign):
    """How many of a new player's requests pass, when each server gets as many as the limit allows."""
    [player] = new_players(1)
    answers = [each.post(draws(campaign), json={"user_id": player}) for each in clients * LIMIT]
    assert {answer.status_code for answer in answers} <= {200, 429}
    return sum(answer.status_code == 200 for answer in answers)


def test_limits_are_shared_again_after_a_failover(postgres_url, serve):
    with Redis(requirepass="p@ss/1") as master, Redis(requirepass="p@ss/1") as replica:
        follow(replica, master)
        with (
            Sentinel(master, requirepass="watch+1") as sentinel,
            Shop(postgres_url) as shop,
            Ports() as absent,
        ):
            sentinel.wait_for_replica()
            hosts = f"127.0.0.1:{absent.first},127.0.0.1:{sentinel.port}"
            url = f"redis+sentinel://:p%40ss%2F1@{hosts}/{SERVICE}/3?sentinel_password=watch+1"
            servers = [serve(postgres_url, env={"FAIRDRAW_REDIS_URL": url}) for _ in range(2)]
            clients = [server.client(shop.secrets["draw"]) for server in servers]
            campaign = shop.new_campaign(guards=f'requests_per_user = {LIMIT}\nbots = "off"')
            wait_until(lambda: admitted(clients, campaign) == LIMIT, "one limit for both servers")

            assert sentinel.send(f"SENTINEL SET {SERVICE} quorum 2") == "+OK"  # holds the failover back
            master.crash()
            assert admitted(clients, campaign) == 2 * LIMIT
            assert sentinel.send(f"SENTINEL SET {SERVICE} quorum 1") == "+OK"
            wait_until(lambda: admitted(clients, campaign) == LIMIT, "one limit again")

            with client_of(replica) as promoted:
                assert list(promoted.info("keyspace")) == ["db3"]
            assert shop.check().ok
            assert not any(word in each.log() for each in servers for word in ("p@ss", "p%40ss", "watch+1"))


def test_sentinels_and_their_master_are_reached_over_tls(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=redis"
    subprocess.run(
        [require("openssl", "apt-get install openssl"), *request.split(), "-keyout", key, "-out", certificate,
         "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True, capture_output=True,
    )  # fmt: skip
    files = {"tls-cert-file": certificate, "tls-key-file": key, "tls-ca-cert-file": certificate}
    tls = {name: str(path) for name, path in files.items()} | {
        "tls-auth-clients": "no",
        "tls-replication": "yes",
    }
    with (
        Ports(2) as ports,
        Redis(**tls, **{"tls-port": str(ports.first)}) as master,
        Sentinel(master, ports.first, **tls, **{"tls-port": str(ports.first + 1)}),
    ):
        url = f"rediss+sentinel://127.0.0.1:{ports.first + 1}/{SERVICE}"
        with closing(SharedCache(url)) as distrustful:
            assert distrustful.attempt(lambda redis: redis.ping()) is None
        with closing(SharedCache(f"{url}?ssl_ca_certs={certificate}")) as cache:
            wait_until(lambda: cache.attempt(lambda redis: redis.set("n", 1)), "a write")
        assert master.send("EXISTS n") == ":1"


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://:hunter2@127.0.0.1:1",
        "redis+sentinel://:hunter2@127.0.0.1:1/shop/first",
        "redis+sentinel://:hunter2@127.0.0.1:port/shop",
        "redis+sentinel://:hunter2@127.0.0.1:1,/shop",
        "redis+sentinel://:hunter2@x@127.0.0.1:1/shop",
        "redis+sentinel://:hunter2/x@127.0.0.1:1/shop",
        "redis+sentinel://127.0.0.1:1/shop?password=hunter2",
        "redis+sentinel://127.0.0.1:1/shop?hunter2",
        "redis+sentinel://:hunter2@127.0.0.1:1/shop?ssl_ca_certs=ca.pem",
        "sentinel://:hunter2@127.0.0.1:1/shop",
    ],
)
def test_wrong_url_is_refused_with_the_right_form_and_without_its_password(url):
    with pytest.raises(SetupError, match=r"redis\+sentinel://") as caught:
        SharedCache(url)

    assert "hunter2" not in str(caught.value)
