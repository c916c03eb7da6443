"""A program that runs `fairdraw serve`, and prints its routes as one line of JSON.

The pages are in no OpenAPI document, so the framework is asked for them. Only pinning needs this: the tests ask
the server about each pinned path.
"""

import json
import runpy

from litestar import Litestar

build = Litestar.__init__


def build_and_tell(app, *args, **options):
    build(app, *args, **options)
    print(json.dumps([route.path_format for route in app.routes]), flush=True)


if __name__ == "__main__":
    Litestar.__init__ = build_and_tell
    runpy.run_module("fairdraw", run_name="__main__")
