"""What each half could do alone, and where a draw's processor time goes when they work together."""

import asyncio
import os
import re
import resource
import socket
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import uvloop

from bench.contestant import DRAW_PATH, DRAW_SCRIPT, Contestant, start_fairdraw
from bench.databases import empty_databases
from bench.engine import draw_directly
from bench.options import BenchError, Options
from bench.report import table
from bench.rounds import RATE, alternate
from bench.wrk import Wrk
from fairdraw.server.http.listener import Listener
from tests.support.daemon import Daemon

ENGINE_BATCH = 150
ENGINE_DRAWS_PER_S = 20_000  # sizes the engine's run to about one round


class EmptyServer(Daemon):
    def command(self) -> list[str]:
        return [sys.executable, "-m", "bench.ceilings", str(self.port)]

    def process_options(self) -> dict[str, object]:
        return {"env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}}

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def run(options: Options) -> str:
    wrk = Wrk(DRAW_SCRIPT, options.connections)
    with (
        TemporaryDirectory(prefix="fairdraw-") as folder,
        EmptyServer() as server,
        start_fairdraw("fairdraw on SQLite", f"sqlite:///{folder}/fairdraw.db") as whole,
    ):
        empty = Contestant("The HTTP server with an empty handler", server)
        alternate([empty, whole], wrk, DRAW_PATH, options)
        rates = [(each.name, median(map(RATE, each.rounds))) for each in (empty, whole)]
        before = _processor_seconds(whole)
        load = wrk.run(whole.url + DRAW_PATH, options.seconds, {"API_KEY": whole.key})
        spent = {name: total - before[name] for name, total in _processor_seconds(whole).items()}
    with empty_databases() as urls:
        count = ENGINE_DRAWS_PER_S * options.seconds
        rates += [
            (f"The engine alone, on {name}", count / draw_directly(url, count, ENGINE_BATCH))
            for name, url in urls.items()
        ]
    spent["Idle, or lost to the host"] = (os.cpu_count() or 1) * load.duration_us / 1e6 - sum(spent.values())
    return "\n\n".join(
        [
            table(["Alone", "Requests/s"], ([name, f"{rate:,.0f}"] for name, rate in rates)),
            f"Processor time for each draw, in one more round at {load.rate:,.0f} a second:",
            table(
                ["Where", "µs"],
                ([name, f"{seconds / load.successes * 1e6:.0f}"] for name, seconds in spent.items()),
            ),
        ]
    )


def _processor_seconds(contestant: Contestant) -> dict[str, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = {"wrk": children.ru_utime + children.ru_stime}
    for name, process in zip(("Worker", "Writer"), contestant.server.processes()[1:], strict=False):
        try:
            fields = re.sub(r".*\) ", "", Path(f"/proc/{process.pid}/stat").read_text()).split()
        except OSError:
            raise BenchError("cannot read a process's times; this suite needs Linux") from None
        seconds[name], seconds[f"{name}, in the kernel"] = (
            int(n) / os.sysconf("SC_CLK_TCK") for n in fields[11:13]
        )
    return seconds


async def _serve_nothing(port: int) -> None:
    listener = Listener(
        lambda request: request.answer_json(b"{}"), lambda refusal: (refusal.status, [], b""), idle_wait_s=75
    )
    await listener.open(socket.create_server(("127.0.0.1", port)))
    await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(_serve_nothing(int(sys.argv[1])))
