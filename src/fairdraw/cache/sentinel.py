"""The Redis URL that names Sentinels, who say which server is the master."""

import re
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import Redis
from redis.sentinel import Sentinel

SENTINEL_PORT = 26379

_URL = re.compile(
    r"""redis(?P<tls>s)?\+sentinel://
        (?:(?P<username>[^:@/?#]*):(?P<password>[^@/?#]*)@)?
        (?P<hosts>[^@/?#]+) / (?P<name>[^@/?#]+) (?:/(?P<number>[0-9]{0,9}))?
        (?:\?(?P<query>.*))?""",
    re.VERBOSE | re.IGNORECASE,
)
_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def open_through_sentinels(url: str, options: dict[str, Any]) -> tuple[Redis, list[Redis]]:
    """A client that follows the master, and those of its Sentinels. Raises ValueError for a wrong URL."""
    if not (parts := _URL.fullmatch(url)):
        raise ValueError("not a Sentinel URL")
    # Split by hand, since a form parser would turn a password's + into a space.
    pairs = (pair.split("=", 1) for pair in (parts["query"] or "").split("&") if pair)
    query = {name: unquote(value) for name, value in pairs}
    if parts["tls"]:
        options = options | {"ssl": True} | {name: query.pop(name) for name in _TLS_FILES if name in query}
    login = {part: query.pop(f"sentinel_{part}", None) for part in ("username", "password")}
    if query:
        raise ValueError("an unknown parameter")
    addresses = [_address(host) for host in parts["hosts"].split(",")]
    sentinel = Sentinel(addresses, sentinel_kwargs=options | login, **options)
    master = sentinel.master_for(
        unquote(parts["name"]),
        db=int(parts["number"] or 0),
        username=unquote(parts["username"] or "") or None,
        password=unquote(parts["password"] or "") or None,
    )
    return master, sentinel.sentinels


def _address(text: str) -> tuple[str, int]:
    parts = urlsplit(f"//{text.strip()}")
    if not parts.hostname:
        raise ValueError("an empty host")
    return parts.hostname, parts.port or SENTINEL_PORT
