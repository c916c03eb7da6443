"""The writer process. It commits the draws that its worker sends, and ends when the worker does."""

import ctypes
import gc
import logging.config
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast

from fairdraw import logs
from fairdraw.app import Fairdraw
from fairdraw.draws.messages import Draw, DrawRequest
from fairdraw.draws.transaction import commit_draws
from fairdraw.errors import FairdrawError
from fairdraw.server.batcher import FailureLog
from fairdraw.server.writer import messages
from fairdraw.storage import Storage
from fairdraw.suspension import suspend_between_writes

log = logs.get_logger("fairdraw.server.writer")

_PR_SET_PDEATHSIG = 1


def main(channels: list[Connection]) -> None:
    config = messages.decode_config(channels[0].recv_bytes())
    logging.config.dictConfig(logs.server_config(config.settings.log_level))
    try:
        app = Fairdraw(settings=config.settings)
    except FairdrawError as error:
        log.warning("a writer cannot start", cause=str(error))
        return
    with app:
        storage = app.databases.named(config.database)
        failures = FailureLog()
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)
        channels[0].send_bytes(messages.READY)
        while True:
            ready = cast(list[Connection], wait(channels))
            received = [channel.recv_bytes() for channel in ready]
            if messages.STOP in received:
                return
            # Batches that wait together share one commit.
            batches = [messages.decode_requests(message) for message in received]
            answers = _commit(app, storage, failures, [request for batch in batches for request in batch])
            for channel, batch in zip(ready, batches, strict=True):
                channel.send_bytes(messages.encode_answers(answers[: len(batch)]))
                answers = answers[len(batch) :]


def _commit(
    app: Fairdraw, storage: Storage, failures: FailureLog, requests: list[DrawRequest]
) -> Sequence[Draw | FairdrawError]:
    try:
        return storage.write(lambda tx: commit_draws(app.rules_cache, app.pool, tx, requests))
    except Exception as error:
        return failures.answers_for(error, len(requests))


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
