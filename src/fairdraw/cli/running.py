import sys
from typing import Annotated

from cyclopts import Parameter, validators

from fairdraw.cli.demo import prepare_demo
from fairdraw.cli.terminal import DEFAULTS, Common, tell

Host = Annotated[str, Parameter(env_var="FAIRDRAW_HOST", help="The address to listen on.")]
Port = Annotated[
    int, Parameter(env_var="FAIRDRAW_PORT", validator=validators.Number(gte=1, lte=65535), help="The port.")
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
    *, host: Host = "127.0.0.1", port: Port = 8000, workers: Workers = 1, common: Common = DEFAULTS
) -> None:
    """Serve the HTTP API."""
    from fairdraw.api import server  # the web stack would slow every other command

    server.serve(common.settings(), host, port, workers)


def demo(*, port: Port = 8000, common: Common = DEFAULTS) -> None:
    """Serve a sample campaign, and print keys and commands to try it with."""
    from fairdraw.api import server

    host = server.free_address("127.0.0.1", port)
    with common.open() as fairdraw:
        banner = prepare_demo(fairdraw, server.url_of(host, port))
    server.serve(common.settings(), host, port, 1, banner)


def check(*, common: Common = DEFAULTS) -> None:
    """Recount the promises from stored rows, and fail if one is broken."""
    with common.open() as fairdraw:
        report = fairdraw.check()
    counts = f"campaigns: {report.campaigns}, draws: {report.draws}, codes: {report.codes}"
    common.show(report, "\n".join(report.problems) or f"All promises hold ({counts}).")
    if not report.ok:
        tell(
            "The check failed. Pause the campaigns named, keep this database as it is, and compare it with a backup."
        )
        sys.exit(1)
