import secrets
import sys
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from cyclopts import Parameter, Token, convert, validators
from msgspec.structs import replace

from fairdraw.cli.demo import prepare_demo
from fairdraw.cli.terminal import DEFAULTS, Common, tell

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
    from fairdraw.api import serve as serving  # the web stack would slow every other command
    from fairdraw.web.site import build_site

    serving.serve(common.settings(), partial(build_site, demo=False), host, port, workers)


def demo(*, port: Port = PORT_DEFAULT, common: Common = DEFAULTS) -> None:
    """Serve a sample campaign, and print keys and commands to try it with."""
    from fairdraw.api import serve as serving
    from fairdraw.web.site import build_site

    host = serving.free_address("127.0.0.1", port)
    with common.open() as fairdraw:
        banner = prepare_demo(fairdraw, serving.url_of(host, port))
    settings = common.settings()
    # Demo players are signed for by a secret that lasts as long as this process.
    settings = replace(settings, token_secret=settings.token_secret or secrets.token_hex(32))
    serving.serve(settings, partial(build_site, demo=True), host, port, 1, banner)


def check(*, common: Common = DEFAULTS) -> None:
    """Recount the promises from stored rows, and fail if one is broken."""
    with common.open() as fairdraw:
        report = fairdraw.check()
    counts = f"campaigns: {report.campaigns}, draws: {report.draws}, codes: {report.codes}"
    common.show(report, "\n".join(report.problems) or f"All promises hold ({counts}).")
    for warning in report.warnings:
        tell(f"Warning: {warning}")
    if not report.ok:
        tell(
            "The check failed. Where a line gives no remedy, pause the campaign named, "
            "keep this database as it is, and compare it with a backup."
        )
        sys.exit(1)
