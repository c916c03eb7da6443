"""The two ways in which JSON can fail to be of a format."""

_NAME_CHARS_MAX = 100


class Unknown(Exception):
    """A format, a type of entry or a key that only a newer fairdraw could have written."""

    def __init__(self, kind: str, name: str) -> None:
        # The name may come from a stranger's file, and is bound for a terminal.
        self.name = ascii(name[:_NAME_CHARS_MAX])[1:-1][:_NAME_CHARS_MAX]
        super().__init__(f"the unknown {kind} {self.name}")


class Invalid(Exception):
    """A value that the format does not allow. `path` is one like `prizes[1].odds`, or empty for the whole."""

    def __init__(self, path: str) -> None:
        self.path = path
        super().__init__(path)
