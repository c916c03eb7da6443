"""One request: where it may go, and how much it may take."""

import socket
import ssl
import subprocess
from datetime import UTC, datetime

import pytest

from fairdraw.events import webhook
from fairdraw.events.addresses import AddressPolicy
from fairdraw.events.outbox import Event
from fairdraw.events.parcels import Outcome, Parcel
from fairdraw.events.receivers import Listener, Receiver

PUBLIC = "93.184.215.14"
NOT_PUBLIC = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1
    224.0.0.1 255.255.255.255 :: ::1 fe80::1%1 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::10.1.2.3
    64:ff9b::10.1.2.3 64:ff9b:1::1 2002:a01:203::1"""
PARCEL = Parcel("evt_1", Event("campaign.closed", 0, "spring", ()), 0, 0, "lease", b"{}")


@pytest.fixture
def sender_to(stack):
    def sender_to(url, addresses=("127.0.0.1",), allow_private=True):
        receiver = Receiver("r", "webhook", url, None, 1, datetime.now(UTC))
        policy = AddressPolicy(allow_private, lambda _: list(addresses))
        sender = webhook.WebhookSender(Listener(receiver, bytes(32)), policy, None)
        stack.callback(sender.close)
        return lambda: sender.send([PARCEL])

    return sender_to


@pytest.fixture
def dialled(monkeypatch):
    """The addresses that would have been connected to. Nothing is."""
    dialled = []

    def refuse(address, _timeout):
        dialled.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket, "create_connection", refuse)
    return dialled


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_a_name_with_any_private_address_is_refused(sender_to, dialled, address):
    result = sender_to("https://shop.example/", [PUBLIC, address], allow_private=False)()

    assert "FAIRDRAW_WEBHOOKS_PRIVATE=allow" in result.note
    assert dialled == []


def test_each_connection_goes_to_addresses_that_were_just_checked(sender_to, dialled):
    addresses = ["2606:2800::1", "2606:2800::2", "2606:2800::3", PUBLIC]
    send = sender_to("https://shop.example/", addresses, allow_private=False)
    send()
    addresses[:] = ["10.1.2.3"]

    assert "not a public address" in send().note
    assert dialled == [("2606:2800::1", 443), (PUBLIC, 443), ("2606:2800::2", 443)]


def test_redirects_and_proxy_variables_are_ignored(sender_to, new_inbox, monkeypatch):
    inbox, proxy = new_inbox(307), new_inbox()
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    monkeypatch.setenv("no_proxy", "")

    result = sender_to(f"http://shop.example:{inbox.server_port}/hook?a=1")()

    assert (result.outcome, result.note) == (Outcome.REJECTED, "answered 307; redirects are not followed")
    [request] = inbox.requests
    assert (request.path, request.headers["host"]) == ("/hook?a=1", f"shop.example:{inbox.server_port}")
    assert proxy.requests == []


def dribble(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
    for _ in range(500):
        handler.server.closing.wait(0.01)
        handler.wfile.write(b"a")
    handler.wfile.write(b"\r\n\r\n")


def test_a_dribbling_receiver_cannot_stretch_the_time_out(sender_to, new_inbox, monkeypatch):
    monkeypatch.setattr(webhook, "REQUEST_S_MAX", 0.3)

    assert sender_to(new_inbox(dribble).url)().note == "no answer in 0.3 s"


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (b"HTTP/1.1 200 OK\r\ncontent-length: 999999999\r\n\r\n" + b"a" * 200_000, Outcome.DELIVERED),
        (b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nnonsense\r\n", Outcome.DELIVERED),
        (b"HTTP/1.1 200 OK\r\n" + (b"x: " + b"a" * 9_000 + b"\r\n") * 20 + b"\r\n", Outcome.UNREACHABLE),
        (b"\x1b[2Jhello\r\n", Outcome.UNREACHABLE),
        (b"", Outcome.UNREACHABLE),
    ],
    ids=["long body", "broken body", "long headers", "not HTTP", "nothing"],
)
def test_an_odd_answer_is_judged_by_its_start(sender_to, new_inbox, answer, outcome):
    send = sender_to(new_inbox(lambda handler: handler.wfile.write(answer)).url)

    results = [send(), send()]
    assert [each.outcome for each in results] == [outcome] * 2
    assert "hello" not in str(results)


def test_a_connection_is_kept_and_replaced_once_the_receiver_closes_it(sender_to, new_inbox):
    ports = []

    def answer(handler):
        ports.append(handler.client_address[1])
        handler.close_connection = len(ports) == 2
        handler.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok")

    send = sender_to(new_inbox(answer).url)

    assert [send().outcome for _ in "123"] == [Outcome.DELIVERED] * 3
    assert ports[0] == ports[1] != ports[2]


def test_a_certificate_must_be_trusted_and_name_the_host(sender_to, new_inbox, tmp_path, monkeypatch, stack):
    command = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem
        -out cert.pem -subj /CN=shop.example -addext subjectAltName=DNS:shop.example"""
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    port = new_inbox(tls=tls).server_port
    stack.callback(webhook._tls.cache_clear)

    assert "certificate was refused" in sender_to(f"https://shop.example:{port}/")().note
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    webhook._tls.cache_clear()
    assert "certificate was refused" in sender_to(f"https://other.example:{port}/")().note
    send = sender_to(f"https://shop.example:{port}/")
    assert [send().outcome for _ in "12"] == [Outcome.DELIVERED] * 2
