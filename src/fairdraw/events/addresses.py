"""Where a webhook may point."""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from ipaddress import IPv4Address, ip_address, ip_network
from urllib.parse import urlsplit

from msgspec import Struct

from fairdraw.errors import InvalidRequest

URL_LENGTH_MAX = 2_000

Resolver = Callable[[str], list[str]]

_NAT64 = ip_network("64:ff9b::/96")
_ISATAP_MARKS = (0x5EFE, 0x200_5EFE)  # the 32 bits before the IPv4 address, under any prefix
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older Pythons call these public: protocol assignments, and tunnels that can end at a private address.
_NOT_PUBLIC = tuple(
    map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20"))
)


class PrivateAddress(InvalidRequest):
    """A webhook's host is at an address that the policy forbids."""


class Target(Struct, frozen=True):
    """A webhook's URL, taken apart."""

    secure: bool
    host: str
    port: int
    authority: str
    path: str


def parse_target(url: str) -> Target:
    """Check and split a webhook's URL. No message quotes it, since its path may be a secret."""
    if len(url) > URL_LENGTH_MAX or not (url.isascii() and url.isprintable()) or " " in url:
        raise InvalidRequest(
            f"a webhook's URL is at most {URL_LENGTH_MAX} ASCII characters without spaces; "
            "percent-encode its path, and write its host in punycode"
        )
    try:
        parts = urlsplit(url)
        host = parts.hostname
        port = parts.port
        if parts.scheme not in ("http", "https") or not host or port == 0 or not host.encode("idna"):
            raise ValueError
    except ValueError:
        raise InvalidRequest("a webhook's URL must look like https://HOST[:PORT]/PATH") from None
    if "@" in parts.netloc:
        raise InvalidRequest("a webhook's URL cannot hold a user or a password; check the signature instead")
    secure = parts.scheme == "https"
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Target(secure, host, port or (443 if secure else 80), parts.netloc, path)


def system_resolver(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_public(text: str) -> bool:
    """Whether an address is on the public internet, and so is any IPv4 address that it tunnels to."""
    address = ip_address(text)
    inside = IPv4Address(int(address) & 0xFFFF_FFFF)
    if address in _NAT64:
        address = inside
    mark = (int(address) >> 32) & 0xFFFF_FFFF
    if mark in _ISATAP_MARKS and not is_public(str(inside)):
        return False
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)


class AddressPolicy:
    """Looks up a webhook's host, and refuses addresses that it may not use."""

    def __init__(self, allow_private: bool, resolver: Resolver = system_resolver) -> None:
        self.allow_private = allow_private
        self.resolver = resolver
        self._lock = threading.Lock()
        self._look_ups: dict[str, Future[list[str]]] = {}  # those under way

    def addresses_of(self, host: str, timeout_s: float) -> list[str]:
        """The host's checked addresses. Connect to these, since a second look-up could answer differently."""
        found = self._look_up(host).result(timeout_s)
        for address in found:
            if not self.allow_private and not is_public(address):
                raise PrivateAddress(
                    f"{host} is at {address}, which is not a public address; "
                    "set FAIRDRAW_WEBHOOKS_PRIVATE=allow to send webhooks there"
                )
        return found

    def _look_up(self, host: str) -> Future[list[str]]:
        """Start or join the host's look-up. The system's cannot be interrupted, so it gets a thread."""
        with self._lock:
            if host not in self._look_ups:
                future: Future[list[str]] = Future()
                # A daemon, unlike an executor's threads, cannot hold up the exit.
                threading.Thread(
                    target=self._resolve, args=(host, future), name="fairdraw-events-look-up", daemon=True
                ).start()
                self._look_ups[host] = future
            return self._look_ups[host]

    def _resolve(self, host: str, future: Future[list[str]]) -> None:
        try:
            try:
                found = self.resolver(host)
            finally:
                # Before anyone is answered, so that their next look-up is a new one.
                with self._lock:
                    del self._look_ups[host]
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(found)
