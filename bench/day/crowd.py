"""Who sends the next request: a newcomer, someone who comes back, or a script."""

import heapq
import json
import random
from collections import Counter
from itertools import count
from typing import NamedTuple

from bench.contestant import DRAW_PATH

SCRIPT_SHARE = 0.2
REPEAT_SHARE = 0.25  # after each draw, while the player has chances
RETRY_SHARE = 0.02
REDEEM_SHARE = 0.5  # of wins
BEHIND_NAT_SHARE = 0.05
NAT_ADDRESSES = 200
SCRIPT_REQUESTS = 500  # then its author starts over with new names
SCRIPTS_AT_ONCE = 60

BROWSER = "Mozilla/5.0 (Linux; Android 14; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile"


class Request(NamedTuple):
    kind: str  # first, repeat, retry, redemption or script
    person: int
    wire: bytes
    address: str = ""
    first_answer: bytes = b""  # of a retry


class Crowd:
    """Addresses are data in the body, from ranges reserved for benchmarks and carriers."""

    def __init__(self, players: int, draw_key: str, redeem_key: str) -> None:
        self._players = players
        self._draw_key, self._redeem_key = draw_key, redeem_key
        self._chance = random.Random(1)
        self._due: list[tuple[float, int, Request]] = []
        self._order = count()
        self.sent: Counter[str] = Counter()
        self.served: Counter[str] = Counter()
        self.refused_people: set[int] = set()
        self.wins = self.changed_answers = 0

    def next(self, now_s: float) -> Request | None:
        """None once the last player has come. Those who meant to return later do not."""
        if self.sent["first"] == self._players:
            return None
        if self._chance.random() < SCRIPT_SHARE:
            request = self._script()
        elif self._due and self._due[0][0] <= now_s:
            request = heapq.heappop(self._due)[2]
        else:
            request = self._person("first", self.sent["first"], self._address())
        self.sent[request.kind] += 1
        return request

    def hear(self, request: Request, status: int, body: bytes, now_s: float) -> None:
        kind, chance = request.kind, self._chance
        if status != 200:
            if kind != "script":
                self.refused_people.add(request.person)
            return
        self.served[kind] += 1
        if kind == "retry":
            self.changed_answers += body != request.first_answer
        if kind not in ("first", "repeat"):
            return
        draw = json.loads(body)
        self.wins += draw["outcome"] == "won"
        if chance.random() < RETRY_SHARE:
            self._later(now_s + chance.uniform(0.2, 2), request._replace(kind="retry", first_answer=body))
        if draw["draws_left"] and chance.random() < REPEAT_SHARE:
            self._later(
                now_s + chance.uniform(3, 30), self._person("repeat", request.person, request.address)
            )
        if draw["code"] and chance.random() < REDEEM_SHARE:
            wire = self._wire("/v1/redemptions", self._redeem_key, f'{{"code":"{draw["code"]}"}}')
            self._later(now_s + chance.uniform(5, 60), Request("redemption", request.person, wire))

    def _later(self, at_s: float, request: Request) -> None:
        heapq.heappush(self._due, (at_s, next(self._order), request))

    def _address(self) -> str:
        if self._chance.random() < BEHIND_NAT_SHARE:
            return f"100.64.0.{self._chance.randrange(NAT_ADDRESSES)}"
        number = self._chance.getrandbits(17)
        return f"198.{18 + (number >> 16)}.{number >> 8 & 255}.{number & 255}"

    def _person(self, kind: str, person: int, address: str) -> Request:
        return Request(kind, person, self._draw(f"p{person}", f"d{person}", address, BROWSER), address)

    def _script(self) -> Request:
        """One account that hammers, one device with ever new accounts, or a tool that names itself."""
        sent = self.sent["script"]
        script = sent // (SCRIPT_REQUESTS * SCRIPTS_AT_ONCE) * SCRIPTS_AT_ONCE + sent % SCRIPTS_AT_ONCE
        user, device, agent = [
            (f"s{script}", f"sd{script}", BROWSER),
            (f"s{script}-{sent}", f"sd{script}", BROWSER),
            (f"s{script}-{sent}", f"sd{script}-{sent}", "python-requests/2.32"),
        ][script % 3]
        return Request(
            "script", -1, self._draw(user, device, f"100.65.{script >> 8 & 255}.{script & 255}", agent)
        )

    def _draw(self, user: str, device: str, address: str, agent: str) -> bytes:
        client = f'{{"ip":"{address}","device_id":"{device}","user_agent":"{agent}"}}'
        return self._wire(DRAW_PATH, self._draw_key, f'{{"user_id":"{user}","client":{client}}}')

    def _wire(self, path: str, key: str, body: str) -> bytes:
        return (
            f"POST {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {key}\r\n"
            f"Idempotency-Key: {self._chance.getrandbits(128):032x}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
