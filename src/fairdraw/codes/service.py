"""Issuing, redeeming and looking after single codes."""

from collections.abc import Callable
from functools import partial
from typing import cast

from msgspec.structs import replace

from fairdraw.access.actions import LOCAL, Caller, record, write_once
from fairdraw.codes import support
from fairdraw.codes.issue import commit_issues, issue_request
from fairdraw.codes.messages import (
    HOLD_SECONDS_DEFAULT,
    CodeRequest,
    CodeStatus,
    Redemption,
    UseRequest,
    code_request,
    use_request,
)
from fairdraw.codes.pool import Pool
from fairdraw.codes.redeem import commit_redemptions
from fairdraw.codes.registry import wherever
from fairdraw.codes.support import CodeHistory
from fairdraw.codes.typed import spellings
from fairdraw.settings import Settings
from fairdraw.storage import Storage, Tx
from fairdraw.storage.batches import commit_alone
from fairdraw.storage.databases import Databases
from fairdraw.values.fields import optional_label


def _local(idempotency_key: str | None) -> Caller:
    return replace(LOCAL, idempotency_key=idempotency_key)


def _about(status: CodeStatus) -> str:
    """Enough to tell which code it was, and too little to use it."""
    return f"{status.code_set} …{status.code[-min(4, len(status.code) // 3) or len(status.code) :]}"


class Codes:
    def __init__(self, databases: Databases, pool: Pool | None, settings: Settings) -> None:
        self._databases = databases
        self._pool = pool
        self._settings = settings
        self.commit_issues = partial(commit_issues, pool)

    def issue(
        self, set_id: str, count: int = 1, *, user_id: str | None = None, idempotency_key: str | None = None
    ) -> list[str]:
        request = issue_request(set_id, count, user_id, _local(idempotency_key))
        return commit_alone(self._databases.of_set(set_id), self.commit_issues, request).codes

    def check(self, code: str, *, code_set: str | None = None, user_id: str | None = None) -> CodeStatus:
        """Spends nothing."""
        request = code_request(self._settings, LOCAL, "check", code, code_set, user_id)

        def look(storage: Storage) -> CodeStatus | Redemption:
            # Only a miss that counts needs a write, which would migrate an older database.
            return commit_alone(storage, commit_redemptions, request, write=bool(request.allowances))

        return cast(CodeStatus, wherever(self._databases, look))

    def redeem(
        self,
        code: str,
        *,
        reference: str | None = None,
        code_set: str | None = None,
        user_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Redemption:
        caller = _local(idempotency_key)
        return self._use(code_request(self._settings, caller, "redeem", code, code_set, user_id, reference))

    def hold(
        self,
        code: str,
        *,
        seconds: int = HOLD_SECONDS_DEFAULT,
        reference: str | None = None,
        code_set: str | None = None,
        user_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Redemption:
        caller = _local(idempotency_key)
        return self._use(
            code_request(self._settings, caller, "hold", code, code_set, user_id, reference, seconds)
        )

    def confirm(self, hold_id: str) -> Redemption:
        return self._use(use_request(LOCAL, "confirm", hold_id))

    def release(self, hold_id: str) -> Redemption:
        return self._use(use_request(LOCAL, "release", hold_id))

    def rollback(self, redemption_id: str) -> Redemption:
        return self._use(use_request(LOCAL, "rollback", redemption_id))

    def history(self, code: str, *, before: int | None = None) -> CodeHistory:
        wanted = spellings(code)

        def work(tx: Tx) -> CodeHistory:
            return support.history(tx, support.open_account(tx, wanted), before)

        return wherever(self._databases, lambda storage: storage.read(work))

    def void(self, code: str, *, reason: str | None = None, caller: Caller = LOCAL) -> CodeStatus:
        asked = (spellings(code), optional_label("reason", reason))

        def work(tx: Tx) -> CodeStatus:
            account = support.open_account(tx, asked[0])
            support.void(tx, account, caller.key_id, reason)
            return support.status(tx, account)

        return self._change(caller, "code.void", work, asked)

    def replace(self, code: str, *, reason: str | None = None, caller: Caller = LOCAL) -> CodeStatus:
        """Void a lost code, and return the one that takes its place."""
        asked = (spellings(code), optional_label("reason", reason))

        def work(tx: Tx) -> CodeStatus:
            lost = support.open_account(tx, asked[0])
            return support.status(tx, support.replace(tx, self._pool, lost, caller.key_id, reason))

        return self._change(caller, "code.replace", work, asked)

    def _use(self, request: CodeRequest | UseRequest) -> Redemption:
        return cast(Redemption, self._settle(request))

    def _settle(self, request: CodeRequest | UseRequest) -> CodeStatus | Redemption:
        def settle(storage: Storage) -> CodeStatus | Redemption:
            return commit_alone(storage, commit_redemptions, request)

        if isinstance(request, UseRequest):
            return settle(self._databases.at(request.set_number))
        return wherever(self._databases, settle)

    def _change(
        self, caller: Caller, operation: str, work: Callable[[Tx], CodeStatus], asked: object
    ) -> CodeStatus:
        def recorded(tx: Tx) -> CodeStatus:
            status = work(tx)
            record(tx, caller, operation, _about(status))
            return status

        key = caller.scoped_key(operation, "", asked)
        return wherever(self._databases, lambda storage: write_once(storage, key, recorded, CodeStatus))
