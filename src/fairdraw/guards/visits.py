"""A request as the guards see it, and the trails that it leaves on its address, account and device."""

import struct
from zlib import crc32

from msgspec import Struct

from fairdraw.cache.generations import Generations
from fairdraw.errors import RateLimited
from fairdraw.rules.guards import EVIDENCE_MAX, GuardRules
from fairdraw.values.addresses import Address, Ranges, spellings, subscriber, unwrapped_range

WINDOW_MS = 60_000

# A trail is a row of steps, oldest first. An address keeps only times. An account or a device keeps the
# time, and marks for the request's key, for the device or account that it came with, and for its address.
TIME = struct.Struct(">d")
STEP = struct.Struct(">dIII")

# What apps send when they have no id for the device. Many strangers share these.
_NO_DEVICE = frozenset(
    {"", "0", "unknown", "undefined", "null", "none", "nil", "n/a", "00000000-0000-0000-0000-000000000000"}
    | {"0" * 16, "0" * 15, "02:00:00:00:00:00"}
)


class Policy:
    """One campaign's guard rules, made ready for use."""

    def __init__(self, campaign_id: str, rules: GuardRules) -> None:
        self.campaign_id = campaign_id
        self.rules = rules
        self.gateways = Ranges(map(unwrapped_range, rules.gateways)) if rules.gateways else None

    def is_gateway(self, address: Address) -> bool:
        return any(each in (self.gateways or ()) for each in spellings(address))


class Window(Struct, gc=False):
    kind: str  # address, account or device
    name: str | int
    limit: int
    step: bytes
    steps: bytes = b""  # the earlier ones, and then this request's

    @property
    def bytes_kept(self) -> int:
        return len(self.step) * (self.limit if self.kind == "address" else max(self.limit, EVIDENCE_MAX))


class RequestFacts(Struct, gc=False):
    policy: Policy
    at_ms: int
    user_id: str
    address: Address | None
    device_id: str | None
    user_agent: str | None
    trails: list[Window]  # the account's comes first, then any device's


def visit_of(
    policy: Policy,
    at_ms: int,
    user_id: str,
    key: int | None,
    address: Address | None,
    device_id: str | None,
    user_agent: str | None,
) -> RequestFacts:
    rules = policy.rules
    if device_id is not None and device_id.lower() in _NO_DEVICE:
        device_id = None
    key_mark = key & 0xFFFFFFFF if key else 0
    device_mark = crc32(device_id.encode()) if device_id else 0
    network = subscriber(address) if address else None
    if address and policy.gateways and policy.is_gateway(address):
        network = None
    place_mark = network % 0xFFFFFFFB if network else 0
    trails = [
        Window(
            "account", user_id, rules.requests_per_user, STEP.pack(at_ms, key_mark, device_mark, place_mark)
        )
    ]
    if device_id:
        step = STEP.pack(at_ms, key_mark, crc32(user_id.encode()), place_mark)
        trails.append(Window("device", device_id, rules.requests_per_device, step))
    if network is not None and rules.requests_per_ip:
        trails.append(Window("address", network, rules.requests_per_ip, TIME.pack(at_ms)))
    return RequestFacts(policy, at_ms, user_id, address, device_id, user_agent, trails)


def too_many(kind: str, wait_ms: float) -> RateLimited:
    wait_s = min(WINDOW_MS // 1000, max(1, -int(-wait_ms // 1000)))
    return RateLimited(
        f"too many requests from this {kind}; wait {wait_s} seconds", retry_after=wait_s, limit=kind
    )


class LocalWindows:
    """Exact sliding windows in process memory. A refused request leaves no step, so its wait is true."""

    def __init__(self, bytes_max: int) -> None:
        self._memory = Generations(bytes_max)

    def admit(self, scope: str, at_ms: int, trails: list[Window]) -> None:
        memory = self._memory
        keys = []
        refuser, wait_ms = "", 0.0
        for trail in trails:
            key = hash((scope, trail.kind, trail.name))
            keys.append(key)
            earlier = memory.get(key)
            if not earlier:
                trail.steps = trail.step
                continue
            span = trail.limit * len(trail.step)
            if 0 < span <= len(earlier):
                age_ms = at_ms - TIME.unpack_from(earlier, len(earlier) - span)[0]
                if -WINDOW_MS < age_ms < WINDOW_MS:
                    memory.put(key, earlier)  # keep it from being forgotten while it knocks
                    if WINDOW_MS - age_ms > wait_ms:
                        refuser, wait_ms = trail.kind, WINDOW_MS - age_ms
                    continue
            if (
                trail.kind == "address"
                and at_ms - TIME.unpack_from(earlier, len(earlier) - TIME.size)[0] >= WINDOW_MS
            ):
                earlier = b""
            trail.steps = (earlier + trail.step)[-trail.bytes_kept :]
        if refuser:
            raise too_many(refuser, wait_ms)
        for key, trail in zip(keys, trails, strict=True):
            memory.put(key, trail.steps)

    def take_back(self, scope: str, at_ms: int, trails: list[Window], refusal: RateLimited) -> None:
        """Undo `admit` for a request that the count of all servers then refused."""
        for trail in trails:
            key = hash((scope, trail.kind, trail.name))
            if trail.kind == "address" == refusal.facts["limit"]:
                # Full until the wait is over, so that the rest of a flood never reaches the queue.
                steps = TIME.pack(at_ms + refusal.facts["retry_after"] * 1000 - WINDOW_MS) * trail.limit
            else:
                before, _, after = self._memory.get(key).rpartition(trail.step)
                steps = before + after
            self._memory.put(key, steps)
