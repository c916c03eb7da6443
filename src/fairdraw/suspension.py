"""Puts off Ctrl-Z until no write is open, since a suspended process would keep its locks."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

OTHER_THREADS_WAIT_S = 10
_POLL_S = 0.005

# A signal handler may interrupt any holder of a lock, so these have none. Each side first sets its own,
# and then looks at the other's.
_asked = False
_writers: list[int] = []  # a thread's id, once for each of its open writes


def suspend_between_writes() -> None:
    """Take over SIGTSTP. Only fairdraw's own programs call this: a library's host keeps its signals."""
    if signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
        signal.signal(signal.SIGTSTP, _on_signal)


@contextmanager
def unsuspended() -> Iterator[None]:
    """Keep the process running throughout this block. A suspension that is already waiting goes first."""
    thread = threading.get_ident()
    is_outermost = thread not in _writers
    _writers.append(thread)
    while _asked and is_outermost and not _is_main():
        _writers.remove(thread)
        time.sleep(_POLL_S)
        _writers.append(thread)
    try:
        yield
    finally:
        _writers.remove(thread)
        if _asked and is_outermost and _is_main():
            _suspend()


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()


def _on_signal(*_: object) -> None:
    """Suspend now, unless this thread, the main one, is writing. Then the end of its write does it."""
    global _asked
    if _asked:
        return
    _asked = True
    if threading.get_ident() not in _writers:
        _suspend()


def _suspend() -> None:
    global _asked
    deadline = time.monotonic() + OTHER_THREADS_WAIT_S
    try:
        while _writers and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)  # returns once the process is continued
    finally:
        signal.signal(signal.SIGTSTP, _on_signal)
        _asked = False
