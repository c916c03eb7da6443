"""Stopping, and outliving faults."""

import os
import re
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest

from tests.api.shop import Shop, draw, log_lines, refusal, send_raw
from tests.support.daemon import live_processes, wait_until
from tests.support.load import Load, draw_all, new_players


def worker_pid(server):
    wait_until(lambda: '"serving"' in server.log(), "the worker's first line")
    return next(line["pid"] for line in log_lines(server) if line["event"] == "serving")


def assert_stopped_by_itself(server):
    """A worker that has to be killed at the end of the grace period never logs its stop."""
    assert log_lines(server)[-1]["event"] == "stopped"


def test_sigterm_under_load_answers_every_stored_draw_despite_idle_connections(sqlite_url, serve):
    with Shop(sqlite_url) as shop:
        campaign, server = shop.new_campaign(), serve(sqlite_url)
        assert server.client().get("/healthz").status_code == 200  # stays open, idle
        with (
            socket.create_connection(("127.0.0.1", server.port)),
            Load(server.port, shop.secrets["draw"], campaign, new_players(50_000)) as load,
        ):
            load.wait_for(200)
            assert server.terminate() == 0

        assert load.unanswered, "the signal came after the load had ended"
        assert shop.campaigns.get(campaign).draws == len(load.drawn())
        assert_stopped_by_itself(server)


def test_sigterm_finishes_a_draw_that_waits_for_a_lock(postgres_url, serve):
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'campaigns'::regclass AND NOT granted"
    with Shop(postgres_url) as shop, ThreadPoolExecutor(2) as pool, psycopg.connect(postgres_url) as holder:
        campaign, server = shop.new_campaign(), serve(postgres_url)
        holder.execute("LOCK campaigns IN EXCLUSIVE MODE")
        pending = pool.submit(draw, server.client(shop.secrets["draw"]), campaign, "alice")
        wait_until(lambda: holder.execute(waiting).fetchone()[0], "the draw to wait", 10)

        exit_code = pool.submit(server.terminate)
        with pytest.raises(TimeoutError):
            exit_code.result(timeout=1)
        holder.commit()

        assert pending.result().json()["outcome"] == "won"
        assert exit_code.result() == 0
        assert_stopped_by_itself(server)


def test_killed_supervisor_frees_the_port(sqlite_url, serve):
    server = serve(sqlite_url)
    worker = worker_pid(server)
    os.kill(server.main_pid(), signal.SIGKILL)
    try:
        wait_until(lambda: worker not in [p.pid for p in live_processes()], "the worker to end", 15)
    except TimeoutError:
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
        raise
    socket.create_server(("127.0.0.1", server.port)).close()


def test_database_outage_gives_503_and_service_resumes(own_postgres, serve):
    with Shop(own_postgres.url) as shop:
        campaign, server = shop.new_campaign(), serve(shop.url)
        client = server.client(shop.secrets["admin"])
        first = draw(client, campaign, "alice")

        own_postgres.crash()
        for response in (
            draw(client, campaign, "bob"),
            client.get(f"/v1/campaigns/{campaign}"),
            client.get("/readyz"),
        ):
            assert refusal(response) == (503, "busy")
            assert int(response.headers["retry-after"]) > 0
        assert client.get("/healthz").status_code == 200

        own_postgres.start()
        wait_until(server.is_ready, "readiness")
        assert shop.campaigns.get(campaign).draws == 1
        assert draw(client, campaign, "alice").content == first.content
        assert draw(client, campaign, "bob").status_code == 200
        assert shop.check().ok


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit another process")
def test_full_disk_gives_503_and_service_resumes(sqlite_url, serve):
    with Shop(sqlite_url) as shop:
        campaign, server, key = shop.new_campaign(), serve(sqlite_url), shop.secrets["draw"]
        worker, players = worker_pid(server), new_players(300)
        # The disk fills partway through a later batch.
        room = Path(sqlite_url.removeprefix("sqlite:///") + "-wal").stat().st_size + 150_000
        usual = resource.prlimit(worker, resource.RLIMIT_FSIZE)
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (room, usual[1]))

        full = draw_all(server.port, key, campaign, players)

        assert {answer.status for answer in full.answers.values()} == {200, 503}
        assert not full.unanswered
        assert shop.campaigns.get(campaign).draws == len(full.drawn())
        assert shop.check().ok

        resource.prlimit(worker, resource.RLIMIT_FSIZE, usual)
        retried = draw_all(server.port, key, campaign, players).drawn()

        assert full.drawn().items() <= retried.items()
        assert shop.campaigns.get(campaign).draws == len(retried) == len(players)
        assert shop.check().ok


def test_clients_that_read_nothing_neither_grow_the_worker_nor_hold_up_draws(sqlite_url, serve):
    with Shop(sqlite_url) as shop, ExitStack() as stack:
        campaign, server = shop.new_campaign(), serve(sqlite_url)
        status = Path(f"/proc/{worker_pid(server)}/status")

        def peak_kb():
            return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])

        before = peak_kb()
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in range(400)
        ]
        for client in clients:
            client.sendall(b"GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: x\r\n\r\n" * 3)
        for client in clients:
            with suppress(ConnectionError):
                client.recv(1)

        assert draw(server.client(shop.secrets["draw"]), campaign, "ann").status_code == 200
        assert len(server.client().get("/docs/swagger-ui-bundle.js").content) > 1_000_000
        assert peak_kb() - before < 100_000


def test_idle_time_is_a_setting(sqlite_url, serve):
    server = serve(sqlite_url, env={"FAIRDRAW_IDLE_TIMEOUT_S": "1"})
    with send_raw(server, "GET /healthz", {}) as connection, connection.makefile("rb") as stream:
        # The read ends when the server closes, and would time out before the default.
        assert stream.read().endswith(b'{"status":"ok"}')
