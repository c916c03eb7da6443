"""Bounded draw traffic for a server on loopback, which remembers every answer."""

import http.client
import json
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, Self

from tests.support.daemon import wait_until

LOAD_S_MAX = 30


class Answer(NamedTuple):
    status: int
    body: bytes


class Load:
    """Inside `with`, draws once for each of `players`, who also serve as the idempotency keys.

    A connection ends at its first fault. Leaving the block waits for all of them to end.
    """

    def __init__(self, port: int, key: str, campaign: str, players: list[str], connections: int = 16) -> None:
        self.answers: dict[str, Answer] = {}
        self.unanswered: list[str] = []
        self._port, self._key, self._campaign = port, key, campaign
        self._waiting = list(players)
        self._connections = connections
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._deadline = time.monotonic() + LOAD_S_MAX
        self._pool = ThreadPoolExecutor(self._connections)
        self._runs = [self._pool.submit(self._run) for _ in range(self._connections)]
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        for run in self._runs:
            run.result()

    def wait_for(self, count: int) -> None:
        wait_until(lambda: len(self.answers) >= count, f"{count} answers", LOAD_S_MAX)

    def drawn(self) -> dict[str, bytes]:
        """The body of each 200, by player."""
        return {player: body for player, (status, body) in self.answers.items() if status == 200}

    def _next_player(self) -> str | None:
        with self._lock:
            return self._waiting.pop() if self._waiting and time.monotonic() < self._deadline else None

    def _run(self) -> None:
        path = f"/v1/campaigns/{self._campaign}/draws"
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=LOAD_S_MAX)) as connection:
            while player := self._next_player():
                headers = {"Authorization": f"Bearer {self._key}", "Idempotency-Key": player}
                try:
                    connection.request("POST", path, json.dumps({"user_id": player}).encode(), headers)
                    response = connection.getresponse()
                    self.answers[player] = Answer(response.status, response.read())
                except (OSError, http.client.HTTPException):
                    self.unanswered.append(player)
                    return


def new_players(count: int) -> list[str]:
    prefix = secrets.token_hex(4)
    return [f"{prefix}-{number}" for number in range(count)]


def draw_all(port: int, key: str, campaign: str, players: list[str]) -> Load:
    with Load(port, key, campaign, players) as load:
        return load
