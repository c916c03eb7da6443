"""deploy/nginx.conf, run by real nginx in front of two real servers."""

import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

import httpx
import jwt
import pytest

from fairdraw.access.sessions import csrf_token
from fairdraw.web.session import COOKIE
from tests.api.shop import Shop, draw, draws, read_raw, refusal, send_raw
from tests.support.campaigns import apply
from tests.support.daemon import Daemon, wait_until
from tests.support.programs import require
from tests.support.server import Server

CONFIGURATION = Path(__file__).parents[2] / "deploy" / "nginx.conf"
SECRET = "s" * 32


class Nginx(Daemon):
    """`edits` are changes that the manual describes."""

    def __init__(self, ports, edits=None):
        self._program = require("nginx", "apt-get install nginx-light, or brew install nginx")
        super().__init__(2)
        self.folder.chmod(0o755)  # started by root, its workers run as nobody
        text = CONFIGURATION.read_text()
        for old, new in {
            "listen 80": f"listen 127.0.0.1:{self.port}",
            "listen [::]:80": f"listen 127.0.0.1:{self.port + 1}",
            "127.0.0.1:8000": f"127.0.0.1:{ports[0]}",
            "127.0.0.1:8001": f"127.0.0.1:{ports[1]}",
            **dict.fromkeys(("/run/", "/var/log/nginx/", "/var/lib/nginx/"), f"{self.folder}/"),
            **(edits or {}),
        }.items():
            assert old in text
            text = text.replace(old, new)
        (self.folder / "nginx.conf").write_text(text)

    def command(self):
        return [self._program, "-e", "stderr", "-c", f"{self.folder}/nginx.conf", "-g", "daemon off;"]

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def client(self, source, headers=None):
        transport = httpx.HTTPTransport(local_address=source, verify=False)
        return httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}", transport=transport, headers=headers, timeout=30
        )

    def logged(self):
        self.stop()  # which flushes the log
        return (self.folder / "access.log").read_text()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    require("nginx", "apt-get install nginx-light, or brew install nginx")
    url = f"sqlite:///{tmp_path_factory.mktemp('edge') / 'fairdraw.db'}"
    env = {"FAIRDRAW_TRUSTED_PROXIES": "127.0.0.1", "FAIRDRAW_TOKEN_SECRET": SECRET}
    with Shop(url) as shop, ExitStack() as stack:
        shop.campaign = shop.new_campaign()
        shop.blocks.add("ip", "127.0.0.66")
        shop.servers = [stack.enter_context(Server(url, env=env)) for _ in "12"]
        shop.ports = [server.port for server in shop.servers]
        yield shop


@pytest.fixture
def edge(shop):
    with Nginx(shop.ports) as nginx:
        yield nginx


def until_refused(client, headers=None):
    for count in range(400):
        if (response := client.get("/healthz", headers=headers)).status_code != 200:
            return count, response
    return None, None


def test_address_gets_200_requests_at_once_and_the_shop_any_number(shop):
    with Nginx(shop.ports, {"# 192.0.2.10 1;": "127.0.0.9 1;"}) as edge:
        with edge.client("127.0.0.2") as player, edge.client("127.0.0.3") as other:
            start = time.monotonic()
            count, response = until_refused(player)
            assert 200 <= count <= 201 + (time.monotonic() - start) * 200 / 60
            assert (refusal(response), response.headers["retry-after"]) == ((429, "rate_limited"), "1")
            assert response.json()["retry_after"] == 1
            assert other.get("/healthz").status_code == 200
        with edge.client("127.0.0.9") as own:
            assert until_refused(own) == (None, None)


def test_ipv6_is_limited_by_its_64(shop):
    # Loopback has one IPv6 address, so these come as if through a load balancer.
    edits = {"server_tokens off;": "set_real_ip_from 127.0.0.1;", "200r/m": "1r/m", "burst=199": "burst=1"}
    with Nginx(shop.ports, edits) as edge, edge.client("127.0.0.1") as client:
        addresses = ("2001:db8:a:a::1", "2001:db8:a:a::2", "2001:db8:a:a:f::a", "2001:db8:a:b::1")
        statuses = [client.get("/healthz", headers={"X-Real-IP": each}).status_code for each in addresses]
    assert statuses == [200, 200, 429, 200]


def test_draws_are_balanced_and_the_log_holds_no_secret(shop, edge):
    with edge.client("127.0.0.2", shop.auth("draw")) as client:
        codes = [draw(client, shop.campaign, f"player{n}").json()["code"] for n in range(10)]
        assert client.get(draws(shop.campaign), params={"user_id": "player1"}).status_code == 200
    log = edge.logged()

    assert {json.loads(line)["server"] for line in log.splitlines()} == {f"127.0.0.1:{p}" for p in shop.ports}
    assert not [secret for secret in (*codes, "player1", shop.secrets["draw"]) if secret in log]


def test_the_wheels_files_are_cached_in_each_encoding_but_no_other_servers(shop, edge):
    with edge.client("127.0.0.2") as client:
        files = re.findall(r'"(/static/[^"]+)"', client.get(f"/play/{shop.campaign}").text)
        for path in files:
            direct = shop.servers[0].client().get(path)
            for n, encoding in enumerate(["gzip", "identity"] * 3):
                answer = client.get(f"{path}?{n}", headers={"Accept-Encoding": encoding})
                assert answer.headers.get("content-encoding", "identity") == encoding
                assert answer.headers["cache-control"] == direct.headers["cache-control"]
                assert answer.content == direct.content
        foreign, unknown = "/static/wheel.0123456789.js", "/static/newer.0123456789.js"
        assert [client.get(path).status_code for path in (foreign, foreign, unknown)] == [200, 200, 404]
    passed_on = [line for line in map(json.loads, edge.logged().splitlines()) if line["server"]]

    paths = [line["path"] for line in passed_on]
    assert [paths.count(path) for path in (*files, foreign)] == [2, 2]
    assert [line["server_status"] for line in passed_on if line["path"] == unknown] == ["404, 404"]


def test_connections_to_servers_are_reused(shop, edge):
    def connections():
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        return {row[1] for row in rows if int(row[2][-4:], 16) in shop.ports and row[3] == "01"}

    before = connections()
    with edge.client("127.0.0.2") as client:
        assert {client.get("/healthz").status_code for _ in range(20)} == {200}
        assert len(connections() - before) == 2


def test_forged_forwarding_header_is_ignored(shop, edge):
    def status(source, claimed):
        token = jwt.encode({"sub": source, "aud": shop.campaign, "exp": int(time.time()) + 300}, SECRET)
        headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": claimed, "User-Agent": "Shop/2.1"}
        with edge.client(source, headers) as client:
            return client.post(draws(shop.campaign), json={}).status_code

    assert status("127.0.0.66", "127.0.0.7") == 403
    assert status("127.0.0.7", "127.0.0.66") == 200


def test_metrics_are_not_passed_on(edge):
    with edge.client("127.0.0.9") as client:
        assert [client.get(path).status_code for path in ("/metrics", "/metrics/", "/healthz")] == [
            404,
            404,
            200,
        ]


def test_large_body_is_refused_unread(edge):
    connection = send_raw(edge, "POST /v1/blocks/import", {"Content-Length": 3_000_000})

    assert refusal(read_raw(connection)) == (413, "too_large")


@pytest.mark.parametrize(
    ("target", "headers", "expected"),
    [
        ("/healthz", {"Authorization": "a", "authorization": "b"}, (400, "invalid_request")),
        ("/%zz", {}, (400, "invalid_request")),
        ("/healthz", {"X-Long": "x" * 9_000}, (431, "too_large")),
        ("/" + "x" * 9_000, {}, (431, "too_large")),
    ],
    ids=["repeated header", "broken URL", "long header", "long URL"],
)
def test_a_request_that_nginx_cannot_read_gets_a_problem_document(edge, target, headers, expected):
    assert refusal(read_raw(send_raw(edge, f"GET {target}", headers))) == expected


def test_downloads_are_waited_for_after_other_requests_are_given_up(shop):
    campaign = shop.new_campaign()
    shop.campaigns.close(campaign)
    with Nginx(shop.ports, {"proxy_read_timeout 35s": "proxy_read_timeout 300ms"}) as edge:
        with ExitStack() as frozen, edge.client("127.0.0.2") as client:
            for server in shop.servers:
                server.freeze()
                frozen.callback(server.thaw)
            downloads = [
                send_raw(edge, f"GET /v1/campaigns/{campaign}/{path}", shop.auth("read"))
                for path in ("audit", "redemptions/export?format=jsonl")
            ]
            busy = [client.get("/healthz") for _ in "12"][-1]

        assert [read_raw(download).status_code for download in downloads] == [200, 200]
    assert (refusal(busy), busy.json()["retry_after"], busy.headers["retry-after"]) == ((503, "busy"), 1, "1")


def test_a_public_proof_and_its_file_pass(shop, edge):
    apply(shop, id="proved", public_proof=True)
    shop.campaigns.close("proved")
    with edge.client("127.0.0.19", {}) as client:
        page = client.get("/proof/proved")
        file = client.get("/proof/proved/audit.jsonl.gz")

    assert "/proof/proved/audit.jsonl.gz" in page.text
    assert file.headers["content-type"] == "application/gzip" and "public" in file.headers["cache-control"]


def test_console_upload_may_be_larger_than_other_bodies(shop, edge):
    shop.code_sets.create("gifts", source="partner")
    rows = "".join(f"GIFT-{number:055}\n" for number in range(36_000))
    with edge.client("127.0.0.9", {}) as client:
        client.post("/console/login", data={"key": shop.secrets["admin"]})
        csrf = {"X-CSRF-Token": csrf_token(client.cookies[COOKIE])}
        answer = client.post("/console/code-sets/gifts/upload?dry_run", content=rows, headers=csrf)

    assert len(rows) > 2 * 2**20 and "36,000 new" in answer.text


def test_sent_post_is_not_repeated_and_a_dead_server_is_passed_over(shop, edge):
    """Last, since it kills a server."""
    doomed = shop.servers[0]
    doomed.freeze()
    with edge.client("127.0.0.2", shop.auth("draw")) as client, ThreadPoolExecutor(2) as threads:
        sent = [threads.submit(draw, client, shop.campaign, name) for name in ("ann", "bob")]
        next(as_completed(sent))

        def unread():
            rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
            return any(
                int(r[1][-4:], 16) == doomed.port and r[3] == "01" and int(r[4][-8:], 16) for r in rows
            )

        wait_until(unread, "a request to reach the frozen server", 10)
        doomed.crash()
        won, lost = sorted((each.result() for each in sent), key=lambda response: response.status_code)

        assert (won.status_code, refusal(lost)) == (200, (503, "busy"))
        assert {draw(client, shop.campaign, f"later{n}").status_code for n in range(8)} == {200}
