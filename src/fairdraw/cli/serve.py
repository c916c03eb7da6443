"""The `serve` command, and its options, which `demo` and `doctor` share."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from cyclopts import Parameter, Token, convert, validators

from fairdraw.cli.terminal import DEFAULTS, Common

PORT_DEFAULT = 8000


def _read_port(_type: type, tokens: Sequence[Token]) -> int:
    """Read a port, and pass over the link that Kubernetes sets for a Service named fairdraw.

    That link holds the Service's own port, which need not be the one that it forwards to.
    """
    [token] = tokens
    if token.source == "env" and token.value.startswith(("tcp://", "udp://", "sctp://")):
        return PORT_DEFAULT
    return int(convert(int, tokens))


Host = Annotated[str, Parameter(env_var="FAIRDRAW_HOST", help="The address to listen on.")]
Port = Annotated[
    int,
    Parameter(
        env_var="FAIRDRAW_PORT",
        converter=_read_port,
        validator=validators.Number(gte=1, lte=65535),
        help="The port.",
    ),
]
Workers = Annotated[
    int,
    Parameter(
        env_var="FAIRDRAW_WORKERS",
        validator=validators.Number(gte=1, lte=64),
        help="Processes; one on SQLite.",
    ),
]


def serve(
    *, host: Host = "127.0.0.1", port: Port = PORT_DEFAULT, workers: Workers = 1, common: Common = DEFAULTS
) -> None:
    """Serve the HTTP API."""
    from fairdraw.api import serve as serving  # the web stack would slow `doctor` and `backup`
    from fairdraw.web.site import build_site

    serving.serve(common.settings(), partial(build_site, demo=False), host, port, workers)
