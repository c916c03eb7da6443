"""A worker's side of its writer process. Without one, the same batches are settled in the worker itself."""

import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from fairdraw.app import Fairdraw
from fairdraw.draws.messages import DrawRequest
from fairdraw.errors import OutcomeUnknown
from fairdraw.logs import get_logger
from fairdraw.server.batcher import WRITING_MAX
from fairdraw.server.writer import messages
from fairdraw.storage import Storage

log = get_logger(__name__)

# Smaller batches mean that one core keeps up, so the second process is not worth its memory.
START_AT_BATCH = 32
START_WAIT_S = 30
ANSWER_WAIT_S = 15
RESTART_GAP_S = 5
STOP_WAIT_S = 3


class Writer:
    def __init__(self, app: Fairdraw, storage: Storage) -> None:
        self._app = app
        self._storage = storage
        self._free: SimpleQueue[Connection] | None = None  # channels to a process that is ready
        self._channels: list[Connection] = []
        self._keeper: threading.Thread | None = None
        self._lock = threading.Lock()
        self._start_after = 0.0
        self._start_at_batch = {"on": 0, "auto": START_AT_BATCH, "off": sys.maxsize}[
            app.settings.writer_process
        ]
        self._start_if_wanted(0)

    def is_running(self) -> bool:
        return self._free is not None

    def settle(self, requests: Sequence[DrawRequest]) -> messages.Answers:
        """Returns after the commit."""
        free = self._free
        if free is None:
            self._start_if_wanted(len(requests))
            return self._storage.write(lambda tx: self._app.commit_draws(tx, requests))
        channel = free.get()
        try:
            channel.send_bytes(messages.encode(requests))
            return messages.decode_answers(channel.recv_bytes())
        except (OSError, EOFError) as error:
            if isinstance(error, BlockingIOError):  # the channel's time ran out
                self._process.kill()
            channel.close()  # a late answer must not be taken for the next batch's
            raise OutcomeUnknown("the writer process ended; retry with the same idempotency key") from None
        finally:
            free.put(channel)

    def close(self) -> None:
        self._start_at_batch = sys.maxsize
        if self._keeper and self._keeper.is_alive():
            with suppress(OSError):
                self._channels[-1].send_bytes(b"")
            self._keeper.join(STOP_WAIT_S)

    def _start_if_wanted(self, batch_size: int) -> None:
        with self._lock:
            idle = not (self._keeper and self._keeper.is_alive())
            if idle and batch_size >= self._start_at_batch and time.monotonic() >= self._start_after:
                pairs = [_open_channel() for _ in range(WRITING_MAX)]
                self._channels, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
                self._keeper = threading.Thread(
                    target=self._keep, args=[theirs], name="fairdraw-keeper", daemon=True
                )
                self._keeper.start()

    def _keep(self, theirs: list[Connection]) -> None:
        """Start a process, offer it while it lives, and reap it."""
        descriptors, first = [end.fileno() for end in theirs], self._channels[0]
        # -P keeps the working folder off the import path.
        command = [sys.executable, "-P", "-m", "fairdraw.server.writer", *map(str, descriptors)]
        try:
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors) as process:
                for end in theirs:
                    end.close()
                with suppress(OSError, EOFError):
                    first.send_bytes(messages.encode((self._app.settings, self._storage.name)))
                    if first.poll(START_WAIT_S) and first.recv_bytes():
                        self._offer(process)
                        process.wait()
                self._free = None
                process.kill()
            if process.returncode:
                log.error(
                    "a writer ended; draws go on without it", pid=process.pid, status=process.returncode
                )
        except OSError as error:
            log.error("a writer cannot start; draws go on without it", cause=str(error))
        self._start_after = time.monotonic() + RESTART_GAP_S

    def _offer(self, process: "subprocess.Popen[bytes]") -> None:
        self._process = process
        free: SimpleQueue[Connection] = SimpleQueue()
        for channel in self._channels:
            free.put(channel)
        self._free = free
        log.info("a writer is ready", database=self._storage.name, pid=process.pid)


def _open_channel() -> tuple[Connection, Connection]:
    """Make the worker's end and the writer's. A writer may stall in mid-message, so each send and read is timed."""
    ours, theirs = socket.socketpair()
    timeval = struct.pack("ll", ANSWER_WAIT_S, 0)
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeval)
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
    return Connection(ours.detach()), Connection(theirs.detach())
