"""IP addresses and ranges, as integers."""

import ipaddress
import re
from collections.abc import Iterable
from socket import AF_INET, AF_INET6, inet_pton

# The width of its family in bits, and its value.
Address = tuple[int, int]

_WITH_PORT = re.compile(r"\[([^\]]+)\](?::\d+)?|([\d.]+):\d+")
_MAPPED_IPV4 = 0xFFFF


def parse_address(text: str) -> Address | None:
    """Takes a port and a zone too. An IPv4 address mapped into IPv6 is that IPv4 address."""
    try:
        return 32, int.from_bytes(inet_pton(AF_INET, text))
    except (OSError, ValueError):
        text = text.strip()
    if found := _WITH_PORT.fullmatch(text):
        text = found[1] or found[2]
    try:
        if ":" not in text:
            return 32, int.from_bytes(inet_pton(AF_INET, text))
        value = int.from_bytes(inet_pton(AF_INET6, text.partition("%")[0]))
    except (OSError, ValueError):
        return None
    return (32, value & 0xFFFFFFFF) if value >> 32 == _MAPPED_IPV4 else (128, value)


def subscriber(address: Address) -> int:
    """One number for all that one customer holds: an IPv4 address, or an IPv6 /64."""
    bits, value = address
    return value if bits == 32 else 1 << 64 | value >> 64


def parse_range(value: object) -> str:
    """The usual spelling of an address or a CIDR range. Raises ValueError."""
    try:
        interface = ipaddress.ip_interface(
            value.strip() if isinstance(value, str) and "%" not in value else ""
        )
    except ValueError:
        raise ValueError(
            'is not an address or a range; write one like "203.0.113.7" or "203.0.113.0/24"'
        ) from None
    network = interface.network
    if interface.ip != network.network_address:
        raise ValueError(
            f'has host bits set; write "{network}" for the range, or "{interface.ip}" for the address'
        )
    if network.version == 6 and network.prefixlen >= 96 and int(interface.ip) >> 32 == _MAPPED_IPV4:
        return range_text((32, int(interface.ip) & 0xFFFFFFFF), network.prefixlen - 96)
    return range_text((network.max_prefixlen, int(interface.ip)), network.prefixlen)


def range_text(address: Address, length: int) -> str:
    bits, value = address
    start = value >> (bits - length) << (bits - length)
    return f"{ipaddress.IPv4Address(start) if bits == 32 else ipaddress.IPv6Address(start)}/{length}"


def prefix_of(usual_text: str) -> tuple[int, int, int]:
    """A range's family, its length, and its leading bits."""
    start, _, length = usual_text.partition("/")
    bits, family = (128, AF_INET6) if ":" in start else (32, AF_INET)
    return bits, int(length), int.from_bytes(inet_pton(family, start)) >> (bits - int(length))


class Ranges:
    def __init__(self, usual_texts: Iterable[str]) -> None:
        self._prefixes = set(map(prefix_of, usual_texts))
        self._lengths = {(bits, length) for bits, length, _ in self._prefixes}

    def __contains__(self, address: Address) -> bool:
        bits, value = address
        for family, length in self._lengths:
            if family == bits and (bits, length, value >> (bits - length)) in self._prefixes:
                return True
        return False


def client_address(peer: str, forwarded_for: list[str], proxies: Ranges) -> Address | None:
    """Reads X-Forwarded-For from the right, past trusted proxies only: the rest is the client's own word."""
    address = parse_address(peer)
    hops = ",".join(forwarded_for).split(",")
    while hops and address and address in proxies and (earlier := parse_address(hops.pop())):
        address = earlier
    return address
