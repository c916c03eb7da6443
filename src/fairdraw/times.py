"""docs/reference/library.md has users import `system_clock` from here."""

from fairdraw.values.times import system_clock

__all__ = ["system_clock"]
