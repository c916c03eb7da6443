"""The writer process. It settles the draws that its worker sends, and ends when the worker does."""

import ctypes
import gc
import logging.config
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast

from fairdraw import logs
from fairdraw.app import Fairdraw
from fairdraw.errors import FairdrawError
from fairdraw.server.batcher import Committer
from fairdraw.server.writer import messages
from fairdraw.storage.suspension import suspend_between_writes

log = logs.get_logger("fairdraw.server.writer")

_PR_SET_PDEATHSIG = 1


def main(channels: list[Connection]) -> None:
    settings, database = messages.decode_briefing(channels[0].recv_bytes())
    logging.config.dictConfig(logs.server_config(settings.log_level))
    try:
        app = Fairdraw(settings=settings)
    except FairdrawError as error:
        log.warning("a writer cannot start", cause=str(error))
        return
    with app:
        committer = Committer(app.databases.named(database))
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)
        channels[0].send_bytes(b"ready")
        while True:
            ready = cast(list[Connection], wait(channels))
            received = [channel.recv_bytes() for channel in ready]
            if not all(received):  # an empty message asks it to stop
                return
            batches = list(map(messages.decode_requests, received))
            answers = committer.commit(app.commit_draws, [request for batch in batches for request in batch])
            for channel, batch in zip(ready, batches, strict=True):
                channel.send_bytes(messages.encode_answers(answers[: len(batch)]))
                answers = answers[len(batch) :]


if __name__ == "__main__":
    # A signal to the whole group must leave the worker its writer until the last draw is answered.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    suspend_between_writes()
    if sys.platform == "linux":
        # A suspended writer would never notice its worker's end, and might hold the database's lock for good.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    with suppress(EOFError, ConnectionError):
        main([Connection(int(descriptor)) for descriptor in sys.argv[1:]])
