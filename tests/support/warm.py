"""Starts `fairdraw serve` by a fork from a process that has made its imports, which are most of a start.

A real server forks its workers after the same imports. What follows them is unchanged.
"""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *("fairdraw.cli.serve", "fairdraw.api.serve", "fairdraw.web.site"),
        *("alembic.command", "psycopg", "redis", "litestar.plugins.pydantic", "pytest"),
    ]
)
# An exit code comes through a pipe, which only one thread may read. A start also reads those of the others.
_lock = threading.Lock()


def _ambient(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in environment.items() if not name.startswith(("FAIRDRAW_", "PYTEST_"))
    }


_AMBIENT = _ambient(os.environ)


def suits(environment: Mapping[str, str]) -> bool:
    """Whether it adds only fairdraw's settings. Others, such as PYTHONPATH and TZ, need a new interpreter."""
    return _ambient(environment) == _AMBIENT


class Fork:
    """The program in a process group of its own, with the methods of `subprocess.Popen` that a daemon needs."""

    def __init__(self, words: list[str], environment: dict[str, str], folder: Path, log: Path) -> None:
        self._process = _context.Process(target=_run, args=(words, environment, folder, log))
        with _lock:
            self._process.start()
        assert self._process.pid is not None
        self.pid = self._process.pid

    def poll(self) -> int | None:
        with _lock:
            return self._process.exitcode

    def wait(self, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while (code := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("fairdraw", timeout)
            time.sleep(0.005)
        return code


def _run(words: list[str], environment: dict[str, str], folder: Path, log: Path) -> None:
    from fairdraw.cli import main

    os.setsid()
    os.chdir(folder)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    os.environ.pop("PYTEST_VERSION", None)  # or Cyclopts warns in the log that it runs within a test
    sys.argv = ["fairdraw", *words]
    main()
