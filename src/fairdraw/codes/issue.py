"""Batches of requests for codes."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from fairdraw.access.actions import Caller
from fairdraw.codes.mint import Owner
from fairdraw.codes.pool import Pool
from fairdraw.codes.sets import CodeSet, load_sets, save_counts, unknown_set
from fairdraw.codes.supply import available, hand_out
from fairdraw.codes.views import room_in
from fairdraw.errors import Expired, FairdrawError, Forbidden, InvalidRequest, OutOfCodes, Voided
from fairdraw.storage import Tx, pipelined
from fairdraw.storage.batches import each_or_refusal
from fairdraw.storage.idempotency import IdempotencyKey, IdempotencyStore
from fairdraw.values.fields import optional_label

COUNT_MAX = 1_000


class IssueRequest(Struct, frozen=True, gc=False):
    set_id: str
    count: int
    user_id: str | None
    ticket: IdempotencyKey | None
    key_id: str

    @property
    def weight(self) -> int:
        """Its share of a batch, so that large issues do not hold up other work."""
        return 1 + self.count // 10


class Issued(Struct):
    codes: list[str]


def issue_request(set_id: str, count: int, user_id: str | None, caller: Caller) -> IssueRequest:
    if not caller.may_use(set_id):
        raise Forbidden("this key is limited to other code sets")
    if not 1 <= count <= COUNT_MAX:
        raise InvalidRequest(f"count must be from 1 to {COUNT_MAX}; for more, use `fairdraw codes generate`")
    optional_label("user_id", user_id)
    ticket = caller.scoped_key("issue", set_id, (count, user_id))
    return IssueRequest(set_id, count, user_id, ticket, caller.key_id)


def shortage(code_set: CodeSet, wanted: int, left: int, now_ms: int) -> FairdrawError:
    if code_set.voided_ms is not None:
        return Voided(f"the code set {code_set.id!r} was voided; use another")
    if code_set.is_over(now_ms):
        return Expired(f"the code set {code_set.id!r} has expired; move its expiry, or use another")
    remedy = "use a set with longer codes" if code_set.source == "generated" else "import more"
    return OutOfCodes(
        f"the code set {code_set.id!r} can give {left:,} more codes, not {wanted:,}; {remedy}", left=left
    )


def commit_issues(
    pool: Pool | None, tx: Tx, requests: Sequence[IssueRequest]
) -> list[Issued | FairdrawError]:
    """A request gets all its codes or none."""
    sets = load_sets(tx, {request.set_id for request in requests}, lock=True)
    replays = IdempotencyStore(tx, [request.ticket for request in requests])
    now_ms = tx.now_ms()
    # A request that cannot be met must not reserve the rest of a small format, which other sets share.
    room = {
        name: room_in(tx, code_set)
        for name, code_set in sets.items()
        if code_set.source == "generated" and not code_set.format.is_boundless
    }
    wanted: Counter[str] = Counter()
    for request in requests:
        if request.count <= room.get(request.set_id, COUNT_MAX):
            wanted[request.set_id] += request.count
    left = {name: available(tx, code_set, wanted[name], now_ms) for name, code_set in sets.items()}

    owners: dict[str, list[Owner]] = {name: [] for name in sets}
    granted: list[tuple[IssueRequest, int, Issued]] = []

    def grant(request: IssueRequest) -> Issued:
        name = request.set_id
        if name not in sets:
            raise unknown_set(name)
        if stored := replays.find(request.ticket, Issued):
            return stored
        if request.count > room.get(name, COUNT_MAX):
            raise shortage(sets[name], request.count, room[name] - len(owners[name]), now_ms)
        if request.count > left[name]:
            raise shortage(sets[name], request.count, left[name], now_ms)
        left[name] -= request.count
        answer = Issued([])  # filled in below, once for the whole batch
        granted.append((request, len(owners[name]), answer))
        owners[name] += [(request.user_id, None, request.key_id)] * request.count
        replays.add(request.ticket, answer)
        return answer

    answers = each_or_refusal(grant, requests)
    issued = {name: hand_out(tx, pool, sets[name], owed, now_ms) for name, owed in owners.items()}
    for request, first, answer in granted:
        answer.codes = issued[request.set_id][first : first + request.count]
    with pipelined(tx):
        save_counts(tx, sets.values())
        replays.save(now_ms)
    return answers
