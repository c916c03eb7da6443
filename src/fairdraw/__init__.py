"""Prize draws, and the codes that prizes, coupons and tickets carry.

docs/reference/library.md names the public API; the rest may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fairdraw.errors import FairdrawError

__all__ = ["Draw", "Fairdraw", "FairdrawError", "verify_audit"]

# Each name is imported at its first use, so that `fairdraw --help` and the verifier load no database code.
_MODULE_OF = {
    "Draw": "fairdraw.draws.messages",
    "Fairdraw": "fairdraw.app",
    "verify_audit": "fairdraw.audit.verify",
}

if TYPE_CHECKING:
    from fairdraw.app import Fairdraw
    from fairdraw.audit.verify import verify_audit
    from fairdraw.draws.messages import Draw
else:  # hidden from type checkers, which would take any misspelt name as valid

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'fairdraw' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
