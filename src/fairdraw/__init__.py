"""Prize draws and numeric codes. docs/reference/library.md names the public API; the rest may change."""

from fairdraw.app import Fairdraw
from fairdraw.audit.verify import verify_audit
from fairdraw.draws.messages import Draw
from fairdraw.errors import FairdrawError

__all__ = ["Draw", "Fairdraw", "FairdrawError", "verify_audit"]
