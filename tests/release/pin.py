"""Pins a release: `python -m tests.release.pin CHECKOUT` runs the code in CHECKOUT, and keeps what it made."""

import argparse
import os
import subprocess
import sys
import tomllib
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.release.pin", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of the release")
    checkout = parser.parse_args().checkout.resolve()
    version = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["version"]
    folder = Path(__file__).parent / version
    if folder.exists():
        sys.exit(f"{version} is pinned already, and a pin never changes; give the release a new version")
    # The recorder, and each server and command that it starts, imports the release.
    env = {name: value for name, value in os.environ.items() if not name.startswith("FAIRDRAW_")}
    env |= {"PYTHONPATH": str(checkout / "src"), "PYTHONDONTWRITEBYTECODE": "1"}
    recorder = [sys.executable, "-m", "tests.release.record", checkout, folder]
    sys.exit(subprocess.run(recorder, env=env, cwd=Path(__file__).parents[2]).returncode)


if __name__ == "__main__":
    main()
