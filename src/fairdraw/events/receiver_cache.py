"""One process's view of the receivers, each with its courier."""

import threading
import time
from functools import partial

from fairdraw.cache.redis import SharedCache
from fairdraw.events.addresses import AddressPolicy
from fairdraw.events.receivers import Listener, Receiver, listeners
from fairdraw.events.senders import WINDOW_MAX, Senders
from fairdraw.events.stream import StreamSender
from fairdraw.events.webhook import WebhookSender
from fairdraw.storage import Storage

FRESH_S = 0.5
REQUESTS_AT_ONCE = 16


class ReceiverCache:
    def __init__(
        self, home: Storage, redis: SharedCache | None, policy: AddressPolicy, passphrase: str | None
    ) -> None:
        self.home = home
        self.stream = StreamSender(redis)
        self._policy = policy
        self._passphrase = passphrase
        self._reading = threading.Lock()  # so all databases' threads share one connection to home
        self._read_at = -FRESH_S
        self._closed = False
        self._couriers: dict[Receiver, Senders] = {}

    def current(self, *, fresh: bool = False) -> dict[Receiver, Senders]:
        with self._reading:
            if fresh or time.monotonic() - self._read_at >= FRESH_S:
                found, known = self.home.read(listeners), self._couriers
                self._couriers = {
                    each.receiver: known.get(each.receiver) or self._hire(each) for each in found
                }
                self._read_at = time.monotonic()
                for receiver, courier in (known | self._couriers).items():
                    if self._closed or receiver not in self._couriers:
                        courier.close()
            return self._couriers

    def close(self) -> None:
        """It takes no lock, since a read of a silent database may hold it for long."""
        self._closed = True
        for courier in self._couriers.values():
            courier.close()

    def _hire(self, listener: Listener) -> Senders:
        receiver = listener.receiver
        if receiver.kind == "stream":
            return Senders(receiver.id, lambda: self.stream, threads_max=1, at_once=WINDOW_MAX)
        sender = partial(WebhookSender, listener, self._policy, self._passphrase)
        return Senders(receiver.id, sender, threads_max=REQUESTS_AT_ONCE, at_once=1)
