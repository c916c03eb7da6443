"""Rate limits: a request's facts, and the sliding windows of its account, device and address.

`LocalWindows` counts in one process. `shared_windows.py` counts in Redis, so that all servers count together.
"""

import math
import struct
from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct

from fairdraw.cache.generations import ENTRY_OVERHEAD_BYTES, Generations
from fairdraw.errors import RateLimited
from fairdraw.rules.guards import EVIDENCE_MAX, GuardRules
from fairdraw.values.addresses import Address, Ranges, equivalent_addresses, subscriber, unwrapped_range

WINDOW_MS = 60_000

# A window is a row of hits, oldest first. An address keeps only times. An account or a device keeps the
# time, and marks for the request's key, for the device or account that it came with, and for its address.
TIME = struct.Struct(">d")
HIT = struct.Struct(">dIII")

# No bot check judges the timing of fewer hits than this.
TIMED_HITS_MIN = 15

# What apps send when they have no id for the device. Many strangers share these.
NO_DEVICE = frozenset(
    {"", "0", "unknown", "undefined", "null", "none", "nil", "n/a", "00000000-0000-0000-0000-000000000000"}
    | {"0" * 16, "0" * 15, "02:00:00:00:00:00"}
)

_ENDLESS_BYTES = 1_000_000_000  # longer than any window


class Limit:
    """The limit on one kind of window, in the bytes of its hits."""

    __slots__ = ("full_bytes", "kept_bytes", "kind", "requests")

    def __init__(self, kind: str, requests: int, hit: struct.Struct, kept_min: int = 0) -> None:
        self.kind = kind
        self.requests = requests  # 0 for no limit
        self.full_bytes = requests * hit.size or _ENDLESS_BYTES  # a shorter window refuses nobody
        self.kept_bytes = max(requests, kept_min) * hit.size

    def wait_ms(self, hits: bytes, now_ms: int) -> float:
        """Return how long a request must wait for a place in this window, or 0."""
        if len(hits) < self.full_bytes:
            return 0
        age_ms: float = now_ms - TIME.unpack_from(hits, len(hits) - self.full_bytes)[0]
        return WINDOW_MS - age_ms if abs(age_ms) < WINDOW_MS else 0


class Policy:
    """One campaign's guard rules, made ready for use."""

    def __init__(self, campaign_id: str, rules: GuardRules) -> None:
        self.campaign_id = campaign_id
        self.rules = rules
        self.gateways = Ranges(map(unwrapped_range, rules.gateways)) if rules.gateways else None
        # The hits of an account or a device are also evidence of bots.
        self.account = Limit("account", rules.requests_per_user, HIT, EVIDENCE_MAX)
        self.device = Limit("device", rules.requests_per_device, HIT, EVIDENCE_MAX)
        self.address = Limit("address", rules.requests_per_ip, TIME)
        self.reader = Limit("account", rules.requests_per_user, TIME)
        counts = (rules.accounts_per_device, rules.devices_per_account, rules.addresses_per_account)
        # Evidence that is no longer than this cannot give a verdict.
        self.harmless_bytes = min([TIMED_HITS_MIN - 1, *filter(None, counts)]) * HIT.size

    def is_gateway(self, address: Address) -> bool:
        return any(each in (self.gateways or ()) for each in equivalent_addresses(address))

    def network_of(self, address: Address) -> int | None:
        """Return the subscriber that an address counts for, or None for a gateway."""
        if self.gateways and self.is_gateway(address):
            return None
        return subscriber(address)


class RequestFacts(Struct, gc=False):
    """A request as the guards see it."""

    policy: Policy
    user_id: str
    key: int | None  # a hash of the idempotency key
    address: Address | None
    device_id: str | None  # the guards change a placeholder to None
    user_agent: str | None

    # The guards note the rest.
    blocked: bool = False  # judged to be a bot
    subjects: tuple[str, ...] = ()  # to look up in the blocklist
    spent: bool = False  # its player was last seen with no chances
    at_ms: int = 0
    account_hits: bytes = b""  # the earlier ones, and then this request's
    device_hits: bytes = b""
    network: int | None = None  # the subscriber whose address limit applies


def too_many(kind: str, wait_ms: float) -> RateLimited:
    wait_s = min(WINDOW_MS // 1000, max(1, math.ceil(wait_ms / 1000)))
    return RateLimited(
        f"too many requests from this {kind}; wait {wait_s} seconds", retry_after=wait_s, limit=kind
    )


class LocalWindows:
    """Exact sliding windows in process memory. A refused request leaves no hit, so its wait is true."""

    def __init__(self, bytes_max: int) -> None:
        self._memory = Generations(bytes_max)

    def admit(self, batch: Sequence[RequestFacts], now_ms: int) -> dict[int, RateLimited]:
        """Add each request's hit to its windows, unless one is full. Returns the refusals by index.

        This loop is flat: an object and a few calls for each window cost half as much again.
        """
        memory = self._memory
        pack_hit = HIT.pack
        at_ms = float(now_ms)
        last_time = slice(-TIME.size, None)
        now = TIME.pack(now_ms)
        expired = TIME.pack(now_ms - WINDOW_MS)  # packed times sort as their numbers do
        refusals = {}
        for index, facts in enumerate(batch):
            if memory.room < 0:
                memory.turn()
            young = memory.young
            old = memory.old
            policy = facts.policy
            campaign_id = policy.campaign_id

            # Find the windows.
            user_id = facts.user_id
            account_key = hash((campaign_id, "account", user_id))
            account = young.get(account_key)
            if account is None:
                account = self._renew(account_key) if account_key in old else b""

            device_id = facts.device_id
            device: bytes | None = b""
            if device_id is None or device_id.lower() in NO_DEVICE:
                device_id = facts.device_id = None
            else:
                device_key = hash((campaign_id, "device", device_id))
                device = young.get(device_key)
            if device is None:
                device = self._renew(device_key) if device_key in old else b""

            network = None
            if facts.address:
                width, network = facts.address
                if width == 128 or policy.gateways:
                    network = policy.network_of(facts.address)
            address_mark = network % 0xFFFFFFFB if network else 0
            times: bytes | None = b""
            if network is not None and policy.address.requests:
                facts.network = network
                address_key = hash((campaign_id, "address", network))
                times = young.get(address_key)
            if times is None:
                times = self._renew(address_key) if address_key in old else b""

            if (
                len(account) >= policy.account.full_bytes
                or len(device) >= policy.device.full_bytes
                or len(times) >= policy.address.full_bytes
            ):
                windows = ((policy.account, account), (policy.device, device), (policy.address, times))
                if refusal := _refusal(windows, now_ms):
                    refusals[index] = refusal
                    continue

            # Add the hits.
            facts.at_ms = now_ms
            key_mark = facts.key & 0xFFFFFFFF if facts.key else 0
            entries = len(young)
            hits = pack_hit(at_ms, key_mark, crc32(device_id.encode()) if device_id else 0, address_mark)
            if account:
                hits = (account + hits)[-policy.account.kept_bytes :]
            young[account_key] = facts.account_hits = hits
            added_bytes = len(hits) - len(account)

            if device_id:
                hits = pack_hit(at_ms, key_mark, crc32(user_id.encode()), address_mark)
                if device:
                    hits = (device + hits)[-policy.device.kept_bytes :]
                young[device_key] = facts.device_hits = hits
                added_bytes += len(hits) - len(device)

            if facts.network is not None:
                hits = now
                if times and times[last_time] > expired:
                    hits = (times + now)[-policy.address.kept_bytes :]
                young[address_key] = hits
                added_bytes += len(hits) - len(times)

            memory.room -= added_bytes + (len(young) - entries) * ENTRY_OVERHEAD_BYTES
        return refusals

    def admit_reader(self, policy: Policy, user_id: str, address: Address | None, now_ms: int) -> None:
        """Count a request that is no draw, in windows of its own, or raise if one is full."""
        memory = self._memory
        account_key = hash((policy.campaign_id, "reader", user_id))
        account = memory.get(account_key)
        network = policy.network_of(address) if address and policy.address.requests else None
        address_key = hash((policy.campaign_id, "reader's address", network))
        times = memory.get(address_key)

        may_be_full = len(account) >= policy.reader.full_bytes or len(times) >= policy.address.full_bytes
        if may_be_full and (refusal := _refusal(((policy.reader, account), (policy.address, times)), now_ms)):
            for key, hits in ((account_key, account), (address_key, times)):
                if hits:
                    memory.put(key, hits)  # keep it from being forgotten while it knocks
            raise refusal

        now = TIME.pack(now_ms)
        if policy.reader.requests:
            memory.put(account_key, (account + now)[-policy.reader.kept_bytes :])
        if network is not None:
            if times and times[-TIME.size :] <= TIME.pack(now_ms - WINDOW_MS):
                times = b""
            memory.put(address_key, (times + now)[-policy.address.kept_bytes :])

    def take_back(self, facts: RequestFacts, refusal: RateLimited) -> None:
        """Undo `admit` for a request that the count of all servers then refused."""
        campaign_id = facts.policy.campaign_id
        self._remove(hash((campaign_id, "account", facts.user_id)), facts.account_hits[-HIT.size :])
        if facts.device_id:
            self._remove(hash((campaign_id, "device", facts.device_id)), facts.device_hits[-HIT.size :])
        address_key = hash((campaign_id, "address", facts.network))
        if refusal.facts["limit"] == "address":
            # Full until the wait is over, so that the rest of a flood never reaches the queue.
            hit = TIME.pack(facts.at_ms + refusal.facts["retry_after"] * 1000 - WINDOW_MS)
            self._memory.put(address_key, hit * facts.policy.address.requests)
        elif facts.network is not None:
            self._remove(address_key, TIME.pack(facts.at_ms))

    def _renew(self, key: int) -> bytes:
        """Copy a window to the young generation, so that it is not forgotten even while it only refuses."""
        memory = self._memory
        hits = memory.young[key] = memory.old[key]
        memory.room -= len(hits) + ENTRY_OVERHEAD_BYTES
        return hits

    def _remove(self, key: int, hit: bytes) -> None:
        before, _, after = self._memory.get(key).rpartition(hit)
        self._memory.put(key, before + after)


def _refusal(windows: Sequence[tuple[Limit, bytes]], now_ms: int) -> RateLimited | None:
    """Return the refusal of the full window with the longest wait, if any is full."""
    refuser = ""
    longest_ms = 0.0
    for limit, hits in windows:
        if (wait_ms := limit.wait_ms(hits, now_ms)) > longest_ms:
            refuser = limit.kind
            longest_ms = wait_ms
    return too_many(refuser, longest_ms) if refuser else None
