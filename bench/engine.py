"""Draws with no HTTP and no guards: the batch's transaction alone."""

import secrets
import time
from functools import partial

from bench.contestant import CAMPAIGN
from bench.options import BenchError, progress
from fairdraw import Draw, Fairdraw
from fairdraw.draws.messages import draw_request


def draw_directly(url: str, players: int, batch_size: int) -> float:
    """Each player draws once, durably, with an idempotency key. Returns the seconds spent in transactions."""
    seconds = 0.0
    with Fairdraw(url) as app:
        app.campaigns.apply_file(CAMPAIGN)
        for done in range(0, players, batch_size):
            names = [secrets.token_hex(8) for _ in range(min(batch_size, players - done))]
            requests = [draw_request("bench", name, name) for name in names]
            started = time.perf_counter()
            answers = app.storage.write(partial(app.commit_draws, requests=requests))
            seconds += time.perf_counter() - started
            if not all(isinstance(answer, Draw) for answer in answers):
                raise BenchError("the engine refused a draw")
            if done and done % 1_000_000 < batch_size:
                progress(f"{done:,} draws stored")
    return seconds
