"""A worker's side of its writer process, `__main__.py`: starting it, sending it batches, and replacing it."""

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

from fairdraw.draws.messages import DrawOutcome, DrawRequest
from fairdraw.errors import OutcomeUnknown
from fairdraw.logs import get_logger
from fairdraw.server.batcher import WRITING_MAX
from fairdraw.server.writer import messages
from fairdraw.settings import Settings

log = get_logger(__name__)

START_WAIT_S = 30
ANSWER_WAIT_S = 15
RESTART_GAP_S = 5
STOP_WAIT_S = 3

_NEVER = sys.maxsize
# The size of batch that starts a writer, by setting. Smaller batches than "auto" names mean that one core
# keeps up, so the second process is not worth its memory.
_START_AT_BATCH = {"on": 0, "auto": 32, "off": _NEVER}


class Writer:
    """The writer process of one database, which runs only while it is wanted and alive."""

    def __init__(self, settings: Settings, database: str) -> None:
        self._config = messages.WriterConfig(settings, database)
        self._channels: list[Connection] = []  # one for each batch that may be under way
        self._free: SimpleQueue[Connection] | None = None  # None until the process is ready
        self._watcher: threading.Thread | None = None
        self._lock = threading.Lock()
        self._start_after = 0.0
        self._start_at_batch = _START_AT_BATCH[settings.writer_process]
        self._start_if_wanted(0)

    def is_running(self) -> bool:
        return self._free is not None

    def commit(self, requests: Sequence[DrawRequest]) -> list[DrawOutcome] | None:
        """Have the process commit a batch, and return its answers. None if there is no process to ask."""
        free = self._free
        if free is None:
            self._start_if_wanted(len(requests))
            return None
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
        self._start_at_batch = _NEVER
        if self._watcher and self._watcher.is_alive():
            with suppress(OSError):
                self._channels[-1].send_bytes(messages.STOP)
            self._watcher.join(STOP_WAIT_S)

    def _start_if_wanted(self, batch_size: int) -> None:
        with self._lock:
            if self._watcher and self._watcher.is_alive():
                return
            if batch_size < self._start_at_batch or time.monotonic() < self._start_after:
                return
            pairs = [_open_channel() for _ in range(WRITING_MAX)]
            self._channels = [ours for ours, _ in pairs]
            their_ends = [theirs for _, theirs in pairs]
            self._watcher = threading.Thread(
                target=self._run_process, args=[their_ends], name="fairdraw-writer-watcher", daemon=True
            )
            self._watcher.start()

    def _run_process(self, their_ends: list[Connection]) -> None:
        """Start a process, offer it while it lives, and reap it."""
        descriptors = [end.fileno() for end in their_ends]
        first = self._channels[0]
        # -P keeps the working folder off the import path.
        command = [sys.executable, "-P", "-m", "fairdraw.server.writer", *map(str, descriptors)]
        try:
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors) as process:
                for end in their_ends:
                    end.close()
                with suppress(OSError, EOFError):
                    first.send_bytes(messages.encode(self._config))
                    if first.poll(START_WAIT_S) and first.recv_bytes() == messages.READY:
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
        log.info("a writer is ready", database=self._config.database, pid=process.pid)


def _open_channel() -> tuple[Connection, Connection]:
    """Make the worker's end and the writer's. A writer may stall in mid-message, so each send and read is timed."""
    ours, theirs = socket.socketpair()
    timeval = struct.pack("ll", ANSWER_WAIT_S, 0)
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, timeval)
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
    return Connection(ours.detach()), Connection(theirs.detach())
