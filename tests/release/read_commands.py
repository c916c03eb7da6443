"""A program that prints, as JSON, every command's help and the FAIRDRAW_* variables that are read.

It runs `python -m fairdraw` many times in one process, since each start would take a second.
"""

import io
import json
import os
import re
import runpy
import sys
from contextlib import redirect_stdout, suppress


class WatchedEnvironment(dict):
    def __init__(self, values):
        super().__init__(values)
        self.asked = set()

    def __getitem__(self, name):
        self.asked.add(name)
        return super().__getitem__(name)

    def __contains__(self, name):
        self.asked.add(name)
        return super().__contains__(name)

    def get(self, name, default=None):
        self.asked.add(name)
        return super().get(name, default)


def run(*words):
    sys.argv = ["fairdraw", *words]
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        runpy.run_module("fairdraw", run_name="__main__")
    return output.getvalue()


def help_pages(*words):
    page = run(*words, "--help")
    pages = {" ".join(["fairdraw", *words]): page}
    if re.match(r"Usage: .* COMMAND", page):
        for name in re.findall(r"^│ ([a-z][\w-]*) ", page, re.MULTILINE):
            pages |= help_pages(*words, name)
    return pages


if __name__ == "__main__":
    environment = WatchedEnvironment({**os.environ, "COLUMNS": "400", "TERM": "dumb", "NO_COLOR": "1"})
    os.environ = environment  # noqa: B003
    pages = help_pages()
    environment["FAIRDRAW_SECRET"] = "for an empty database"
    run("audit", "seal")  # the one command that reads every setting
    variables = sorted(name for name in environment.asked if name.startswith("FAIRDRAW_"))
    print(json.dumps({"help": pages, "variables": variables}))
