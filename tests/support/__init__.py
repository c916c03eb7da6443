"""Real, throwaway servers for the tests and the benchmark."""

from tests.support.programs import require

__all__ = ["require"]
