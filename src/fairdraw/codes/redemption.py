"""The batch that decides checks, holds, redemptions and their undoing."""

from collections.abc import Sequence
from decimal import Decimal
from functools import partial

from msgspec.structs import replace

from fairdraw.access.actions import Caller
from fairdraw.codes import refusals
from fairdraw.codes.guesses import Guesses
from fairdraw.codes.locked_codes import WIN_REVOKED, LockedCode, LockedCodes, void_code
from fairdraw.codes.messages import CodeRequest, CodeStatus, Redemption, UseRequest, unknown_use
from fairdraw.codes.prizes import CodePrize, CodePrizes
from fairdraw.codes.refusals import already_redeemed, refusal, unknown_code
from fairdraw.codes.rows import Use, find_revoked
from fairdraw.codes.sets import READY
from fairdraw.codes.spelling import masked
from fairdraw.errors import Expired, FairdrawError, Held, InvalidRequest, Voided, WrongOwner, WrongSet
from fairdraw.storage import Tx, outbox, pipelined, report_changes
from fairdraw.storage.batches import each_or_refusal
from fairdraw.storage.idempotency import IdempotencyStore
from fairdraw.storage.outbox import Event, EventType
from fairdraw.values.fields import read_field
from fairdraw.values.metadata import Metadata, overlaid
from fairdraw.values.money import in_units_of

HOLDS_PER_CODE_MAX = 10_000


def commit_redemptions(
    tx: Tx, requests: Sequence[CodeRequest | UseRequest]
) -> list[CodeStatus | Redemption | FairdrawError]:
    """Answer a batch of requests, in order, in one transaction."""
    batch = _Batch(tx, requests)
    answers = each_or_refusal(batch.answer, requests)
    batch.save()
    for answer in answers:
        if isinstance(answer, FairdrawError):
            refusals.with_shareable(answer)
    return answers


def status_of(
    locked: LockedCode,
    prize: CodePrize | None,
    now_ms: int,
    refused: FairdrawError | None,
    asker: CodeRequest | None = None,
) -> CodeStatus:
    code = locked.code
    code_set = locked.code_set
    redeemed_at, reference = refusals.last_redeemed(locked, asker)
    total = _total_of(locked, asker) if asker else None
    return CodeStatus(
        code=code.text,
        code_set=code_set.id,
        state=code.state_at(code_set, len(locked.holds), now_ms),
        redeemable=refused is None,
        reason=refused.reason if refused else None,
        prize=prize,
        uses_left=code.uses_left,
        valid_from=code_set.moment(code_set.valid_from_ms),
        expires=code_set.moment(code.expiry_ms(code_set)),
        held_until=refusals.held_until(locked),
        redeemed_at=redeemed_at,
        reference=reference,
        worth=locked.offer.worth,
        metadata=None if isinstance(refused, WrongOwner) else _metadata_of(locked, prize),
        discount=None if refused else _discount(locked, total),
        needs=refusals.needs_of(locked, asker.user_id if asker else None, has_total=total is not None),
        issue_reference=refusals.reference_for(asker, code.reference, code.user_id),
    )


def redemption_of(
    locked: LockedCode, use: Use, prize: CodePrize | None, asker: CodeRequest | None = None
) -> Redemption:
    code = locked.code
    code_set = locked.code_set
    return Redemption(
        id=use.id,
        code=code.text,
        code_set=code_set.id,
        status=use.status,
        uses_left=code.uses_left,
        prize=prize,
        reference=use.reference,
        held_until=code_set.moment(use.until_ms) if use.status == "held" else None,
        redeemed_at=code_set.moment(use.redeemed_ms),
        worth=locked.offer.worth,
        metadata=_metadata_of(locked, prize),
        order_total=use.order_total,
        discount=use.discount,
        issue_reference=code.reference and refusals.reference_for(asker, code.reference, code.user_id),
    )


def without_code(answer: Redemption, locked: LockedCode, use: Use) -> Redemption:
    """The answer for a caller who has not shown that it knows the code."""
    use_id = use.masked_id(locked.code.code)
    return replace(answer, id=use_id, code=masked(answer.code), metadata=None, issue_reference=None)


def _metadata_of(locked: LockedCode, prize: CodePrize | None) -> Metadata | None:
    if prize is None and locked.code.metadata is None:
        return locked.offer.metadata
    return overlaid(locked.offer.metadata, prize.metadata if prize else None, locked.code.own_metadata())


def _total_of(locked: LockedCode, request: CodeRequest) -> Decimal | None:
    """The request's order total, with the decimal places of its currency."""
    if request.order_total is None or locked.offer.worth is None:
        return request.order_total
    in_units = partial(in_units_of, request.currency or locked.offer.worth.currency)
    return read_field("order_total", in_units, request.order_total)


def _discount(locked: LockedCode, total: Decimal | None) -> str | None:
    if total is None or locked.offer.worth is None:
        return None
    return f"{locked.offer.worth.discount_on(total):f}"


def _price(locked: LockedCode, use: Use, total: Decimal | None, currency: str | None) -> None:
    """Keep an order's total and discount on its use. With no total, those of its hold stand."""
    if total is not None:
        use.order_total = f"{total:f}"
        use.discount = _discount(locked, total)
        use.currency = currency or use.currency


def _check_may_use(caller: Caller, locked: LockedCode) -> None:
    if caller.may_use(locked.code_set.id):
        return
    if locked.code_set.rehearsal:
        raise refusals.rehearsal_code()
    raise WrongSet("this code is of a set that this key may not redeem")


class _Batch:
    """Locks and reads all that its requests need, answers each in memory, and then saves once."""

    def __init__(self, tx: Tx, requests: Sequence[CodeRequest | UseRequest]) -> None:
        by_code = [request for request in requests if isinstance(request, CodeRequest)]
        uses = {(request.code, request.n) for request in requests if isinstance(request, UseRequest)}
        self._tx = tx
        self._events: list[Event] = []
        self._for_reports: list[report_changes.Change] = []  # of won codes alone
        self._codes = LockedCodes(tx, {text for request in by_code for text in request.spellings}, uses)
        with pipelined(tx):
            self._codes.read_codes()
            self._kept_answers = IdempotencyStore(tx, [request.idempotency_key for request in requests])
            self._guesses = Guesses(
                tx, {allowance for request in by_code for allowance in request.allowances}
            )
        self._now_ms = tx.now_ms()
        self._codes.read_uses(self._now_ms)
        self._codes.read_users((request.spellings, request.user_id) for request in by_code if request.user_id)
        self._prizes = CodePrizes(tx, [locked.code.draw for locked in self._codes.by_id.values()])
        self._revoked = self._revoked_wins(requests)

    def _revoked_wins(self, requests: Sequence[CodeRequest | UseRequest]) -> set[int]:
        """Of the wins whose codes this batch rolls back, those that were revoked."""
        rows = {
            request.code
            for request in requests
            if isinstance(request, UseRequest) and request.verb == "rollback"
        }
        draws = [(locked.code.draw,) for row, locked in self._codes.by_id.items() if row in rows]
        return {draw for (draw,) in find_revoked(self._tx, draws)}

    def answer(self, request: CodeRequest | UseRequest) -> CodeStatus | Redemption:
        if stored := self._kept_answers.find(request.idempotency_key, Redemption):
            return stored
        if isinstance(request, UseRequest):
            locked, use = self._find_use(request)
            prize = self._prizes.get(locked.code.draw)  # it may refuse, so before any change
            match request.verb:
                case "confirm":
                    self._confirm(locked, use, request.caller.key_id)
                case "release":
                    self._release(locked, use, request.caller.key_id)
                case "rollback":
                    self._rollback(locked, use, request.caller.key_id)
            answer = redemption_of(locked, use, prize)
            if request.use_id != answer.id:
                answer = without_code(answer, locked, use)
        else:
            locked = self._find_code(request)
            prize = self._prizes.get(locked.code.draw)
            if request.verb == "check":
                own = locked.hold_of(request.reference, request.user_id)
                return status_of(locked, prize, self._now_ms, self._refusal(locked, request, own), request)
            answer = redemption_of(locked, self._spend(locked, request), prize, request)
        self._kept_answers.add(request.idempotency_key, answer)
        return answer

    def save(self) -> None:
        with pipelined(self._tx):
            self._codes.save()
            self._kept_answers.save(self._now_ms)
            self._guesses.save()
            outbox.append(self._tx, self._events)
            report_changes.append(self._tx, self._for_reports)

    def _find_code(self, request: CodeRequest) -> LockedCode:
        self._guesses.admit(request.allowances, self._now_ms)
        for text in request.spellings:
            locked = self._codes.find(text, request.spellings, here_only=request.is_exchange)
            if locked and locked.code.state is not READY:
                set_id = locked.code_set.id
                _check_may_use(request.caller, locked)
                if request.code_set not in (None, set_id):
                    raise WrongSet(
                        f"this code is of the set {set_id!r}, not {request.code_set!r}", code_set=set_id
                    )
                return locked
        self._guesses.miss(request.allowances, self._now_ms)
        raise unknown_code()

    def _find_use(self, request: UseRequest) -> tuple[LockedCode, Use]:
        locked = self._codes.by_id.get(request.code)
        use = locked.uses.get(request.n) if locked else None
        if locked is None or use is None:
            raise unknown_use()
        if request.use_id != use.id and request.use_id != use.masked_id(locked.code.code):
            raise unknown_use()
        if request.caller.campaigns is not None and not request.caller.may_use(locked.code_set.id):
            raise unknown_use()  # they must not learn of another campaign's
        _check_may_use(request.caller, locked)
        return locked, use

    def _refusal(self, locked: LockedCode, request: CodeRequest, own: Use | None) -> FairdrawError | None:
        """Why this customer cannot use the code now, on this order. `own` is their checkout's hold."""
        if refusals.is_another_owners(locked, request.user_id):
            return refusals.wrong_owner()
        if refused := refusal(locked, self._now_ms, request, own_holds=1 if own else 0):
            return refused
        limit = locked.code_set.uses_per_user
        if limit and request.user_id and not own and self._codes.taken_by(locked, request.user_id) >= limit:
            return refusals.limit_reached(limit)
        return refusals.order_refusal(locked, request)

    def _spend(self, locked: LockedCode, request: CodeRequest) -> Use:
        """Hold or redeem a code. A checkout that names its reference again gets its own hold, to extend or redeem."""
        own = locked.hold_of(request.reference, request.user_id)
        total = _total_of(locked, request)
        if own and request.verb == "redeem":
            if refused := refusals.order_refusal(locked, request):
                raise refused
            self._confirm(locked, own, request.caller.key_id, total, request.currency)
            return own
        self._admit(locked, request, own)
        use = own or self._codes.open_use(locked, request.caller.key_id, request.reference, request.user_id)
        _price(locked, use, total, request.currency)
        if request.verb == "hold":
            use.held_ms = use.held_ms or self._now_ms
            use.until_ms = self._now_ms + request.seconds * 1000
            self._codes.record(locked, use)
        else:
            self._redeem(locked, use)
        return use

    def _admit(self, locked: LockedCode, request: CodeRequest, own: Use | None) -> None:
        """Raise unless the request may take a use, or extend its own hold."""
        if refused := self._refusal(locked, request, own):
            raise refused
        if own:
            return
        has_total = request.order_total is not None or request.is_exchange
        if needs := refusals.needs_of(locked, request.user_id, has_total=has_total):
            raise refusals.not_given(needs)
        if request.verb == "hold" and len(locked.holds) >= HOLDS_PER_CODE_MAX:
            raise Held(
                f"{HOLDS_PER_CODE_MAX} checkouts hold this code already; retry later, or redeem it directly"
            )

    def _redeem(self, locked: LockedCode, use: Use) -> None:
        use.status = "redeemed"
        use.redeemed_ms = self._now_ms
        self._codes.record(locked, use, -1)
        self._add_event("code.redeemed", locked, use)
        if locked.code.draw:
            self._for_reports.append((locked.code.draw, report_changes.REDEEMED, use.code, use.n))

    def _add_event(self, kind: EventType, locked: LockedCode, use: Use) -> None:
        if not locked.code_set.rehearsal:
            self._events.append(Event(kind, self._now_ms, use.id, (use.code, use.n, locked.code.uses_left)))

    def _confirm(
        self,
        locked: LockedCode,
        use: Use,
        key_id: str,
        total: Decimal | None = None,
        currency: str | None = None,
    ) -> None:
        if use.status == "redeemed":
            return
        if use.n not in locked.holds:
            ended = "timed out" if use.status == "held" else f"was {use.status.replace('_', ' ')}"
            raise Expired(f"this hold {ended}; hold or redeem the code again")
        # A hold outlasts the code's expiry, since the checkout began in time, but not its voiding.
        refused = refusal(locked, self._now_ms, own_holds=1)
        if isinstance(refused, Voided) or not locked.code.uses_left:
            raise refused or already_redeemed(locked)
        # A clock that is set back can revive a hold whose use has gone to its user's next checkout.
        limit = locked.code_set.uses_per_user
        if limit and self._codes.redeemed_with(use) >= limit:
            raise refusals.limit_reached(limit)
        _price(locked, use, total, currency)
        use.confirmed_by = key_id
        self._redeem(locked, use)

    def _release(self, locked: LockedCode, use: Use, key_id: str) -> None:
        if use.status == "redeemed":
            raise already_redeemed(locked)
        if use.status == "held":
            use.status = "released"
            use.undone_ms = self._now_ms
            use.undone_by = key_id
            self._codes.record(locked, use)

    def _rollback(self, locked: LockedCode, use: Use, key_id: str) -> None:
        if use.redeemed_ms is None:
            raise InvalidRequest("this is a hold that was never confirmed; release it instead")
        if use.status != "redeemed":
            return
        use.status = "rolled_back"
        use.undone_ms = self._now_ms
        use.undone_by = key_id
        self._codes.record(locked, use, 1)
        # Revoking leaves a spent code as it is, so the use that comes back must end here.
        if locked.code.draw in self._revoked:
            void_code(self._tx, locked, key_id, WIN_REVOKED)
        self._add_event("redemption.rolled_back", locked, use)
        if locked.code.draw:
            self._for_reports.append((locked.code.draw, report_changes.ROLLED_BACK, use.code, use.n))
