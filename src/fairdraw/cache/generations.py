"""Process memory for many small values, within a fixed number of bytes."""

# What Python spends on an entry beside its value: the key, the bytes object and the dict's slot.
ENTRY_OVERHEAD_BYTES = 175


class Generations:
    """A map that forgets what is not in use, at no cost per entry.

    Writes fill the young generation. When that is full, the old one is dropped whole. Threads that share
    a map can only miscount its room.
    """

    def __init__(self, bytes_max: int) -> None:
        self._generation_bytes = bytes_max // 2
        self._room = self._generation_bytes
        self._young: dict[int, bytes] = {}
        self._old: dict[int, bytes] = {}

    def get(self, key: int) -> bytes:
        value = self._young.get(key)
        return self._old.get(key, b"") if value is None else value

    def put(self, key: int, value: bytes) -> None:
        before = self._young.get(key)
        if before is None:
            self._room -= len(value) + ENTRY_OVERHEAD_BYTES
        else:
            self._room -= len(value) - len(before)
        self._young[key] = value
        if self._room < 0:
            self._old = self._young
            self._young = {}
            self._room = self._generation_bytes
