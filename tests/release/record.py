"""Writes a release's folder. pin.py starts it with the release's code on its path."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import fairdraw
from fairdraw import Fairdraw, errors
from tests.release import interfaces
from tests.release.history import History, campaign_files
from tests.release.inbox import inbox
from tests.release.measured import measured_server
from tests.release.pinned import (
    HERE,
    KINDS,
    OWN_DATABASE,
    Installation,
    call,
    packed_name,
    play_on,
    query,
    send,
)
from tests.support.ports import Ports
from tests.support.postgres import Postgres
from tests.support.redis import Redis
from tests.support.server import Server, environment, run_cli

# The calls that the docs name, by the attribute that holds them. Add to it when the docs do.
CALLS = {
    "app": "draw player grant revoke_grant exchange player_file erase actions suspects export_audit check close"
    " export_wins __enter__ __exit__",
    "app.wins": "page all fulfil revoke",
    "app.campaigns": "apply_file apply_toml conditions get pause resume close list",
    "app.code_sets": "create get void list generate generate_in_chunks import_file export",
    "app.codes": "issue check redeem hold confirm release rollback void replace history",
    "app.blocks": "add remove list import_file",
    "app.keys": "create list revoke",
    "app.events": "add_webhook add_stream receivers remove failed resend start_delivery",
}


class Recorder:
    def __init__(self, checkout, folder, scratch, postgres):
        self.checkout = checkout
        self.folder = folder
        self.scratch = scratch
        self.postgres = postgres

    def new_database(self, kind, name):
        if kind == "sqlite":
            return f"sqlite:///{self.scratch / name}.db"
        return self.postgres.create_database()

    def record_installation(self, kind):
        folder = self.folder / kind
        folder.mkdir()
        installation = Installation(self.new_database(kind, "home"), self.new_database(kind, OWN_DATABASE))
        files = campaign_files()
        for name, text in files.items():
            (folder / f"{name}.toml").write_text(text)
        with Fairdraw(installation.home_url) as app:
            app.campaigns.apply_toml(files["winter"])

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FAIRDRAW_WEBHOOKS_PRIVATE", "allow")
            with installation.open(patch) as app:
                history = self.live(installation, app, files)
                undelivered = self.win_unseen(app)
            made_ms = int(time.time() * 1000)
            with installation.open(patch, made_ms) as app:
                reads = [{"call": read, "answer": call(app, *read)} for read in history.reads()]
            self.keep_database(installation.home_url, folder, "home")
            self.keep_database(installation.own_url, folder, OWN_DATABASE)
            if kind == "sqlite":
                self.keep_backups(installation, folder)
            self.keep_exports(installation, folder)
            with installation.open(patch, made_ms) as app:
                for campaign in ("spring", "gala"):
                    play_on(app, campaign)
                    app.export_audit(campaign, folder / f"{campaign}-played-on.jsonl")

        facts = {
            "made_ms": made_ms,
            "keys": history.keys,
            "revoked_key": history.revoked_key,
            "webhook_secret": history.webhook_secret,
            "undelivered_win": undelivered,
            "open_hold": history.open_hold,
            "live_codes": history.live_codes,
            "calls": history.calls,
            "requests": history.requests,
            "reads": reads,
        }
        write_json(folder / "facts.json", facts)
        return facts

    def live(self, installation, app, files):
        env = installation.env | {"FAIRDRAW_WEBHOOKS_PRIVATE": "allow"}
        # Events end up delivered, given up and waiting.
        statuses = {"campaign.closed": 410, "win.revoked": 500}
        with inbox(statuses) as (url, _), Server(installation.home_url, env=env) as server:
            history = History(installation, app, server, self.scratch)
            history.live(files, url)
            for request in history.requests:
                assert send(history.client, request).json() == request["answer"], request
            assert server.terminate() == 0
        return history

    def win_unseen(self, app):
        """With no server running, the win's event stays in the outbox."""
        draws = (app.draw("spring", f"late-{number}") for number in range(200))
        return next(draw.id for draw in draws if draw.prize)

    def keep_database(self, url, folder, name):
        if url.startswith("sqlite:///"):
            query(url, "PRAGMA wal_checkpoint(TRUNCATE)")
            content = Path(url.removeprefix("sqlite:///")).read_bytes()
        else:
            dump = subprocess.check_output(
                [self.postgres.programs / "pg_dump", "--inserts", "--no-owner", url]
            )
            # Without psql's own commands and the newest servers' settings, any driver and server can load it.
            content = re.sub(rb"(?m)^(\\(un)?restrict |SET transaction_timeout|-- Dumped ).*\n", b"", dump)
        pack(content, folder / packed_name(name, url))

    def keep_backups(self, installation, folder):
        for name in (OWN_DATABASE, "home"):
            file = self.scratch / f"{name}.backup"
            run_cli(
                installation.home_url, self.scratch, "backup", file, "--database", name, env=installation.env
            )
            pack(file.read_bytes(), folder / f"{name}.backup.gz")

    def keep_exports(self, installation, folder):
        commands = [("audit", "export", "winter", "-o", "winter-audit.jsonl")]
        if folder.name == "sqlite":
            commands.append(("audit", "export", "winter", "-o", "winter-audit.jsonl.gz"))
            for format in ("csv", "jsonl", "xlsx"):
                commands.append(("codes", "export", "winter-vouchers", "-o", f"codes.{format}"))
                commands.append(("wins", "export", "winter", "-o", f"wins.{format}"))
        for command in commands:
            run_cli(installation.home_url, folder, *command, env=installation.env)

    def record_faults(self, kind):
        """Wrong results of release 0.1.0, which later releases refuse to store."""
        folder = self.folder / "faulty"
        folder.mkdir(exist_ok=True)
        url = self.new_database(kind, "faulty")
        blocks = self.scratch / "blocks.txt"
        blocks.write_text("forever\n")
        with Fairdraw(url) as app:
            app.campaigns.apply_toml(
                'id = "spring"\n[[code_sets]]\nid = "vouchers"\n'
                '[[prizes]]\nid = "voucher"\nodds = "100%"\ncode_set = "vouchers"\n'
            )
            win = app.draw("spring", "alice")
            redemption = app.codes.redeem(win.code)
            app.wins.revoke(win.id, "fraud")
            app.codes.rollback(redemption.id)
            assert app.codes.check(win.code).redeemable
            last_moment = datetime.fromisoformat("9999-12-31T23:59:59-05:00")
            app.blocks.import_file(blocks, kind="account", expires=last_moment)
        self.keep_database(url, folder, "home")
        facts = {"campaign": "spring", "win": win.id, "code": win.code, "blocked": "forever"}
        write_json(folder / f"{kind}.json", facts)

    def record_interfaces(self, facts):
        installation = Installation(self.postgres.create_database(), self.postgres.create_database())
        installation.load(self.folder / "postgresql")
        with Redis() as redis, measured_server(installation, facts, redis.url) as client:
            document = client.get("/openapi.json").json()
            # The framework's own /schema routes are switched off.
            paths = [path for path in self.served_paths() if not path.startswith("/schema")]
            pages = [path for path in paths if path not in document["paths"]]
            found = {
                "api": interfaces.describe_api(document),
                "pages": interfaces.describe_pages(client, pages),
                "metrics": interfaces.describe_metrics(client.get("/metrics").text),
            }
        commands = interfaces.read_commands(self.scratch)
        found["commands"] = interfaces.describe_commands(commands["help"])
        found["settings"] = interfaces.describe_settings(commands["variables"])
        with Fairdraw(self.new_database("sqlite", "library")) as app:
            found["library"] = interfaces.describe_library(app, self.library_names())
        self.compare_with_docs(found)
        tidy = {
            section: {subject: sorted(set(traits)) for subject, traits in sorted(subjects.items())}
            for section, subjects in found.items()
        }
        write_json(self.folder / "interfaces.json", tidy)

    def served_paths(self):
        env = environment(self.new_database("sqlite", "routes"))
        with Ports() as ports:
            command = [sys.executable, "-P", HERE / "read_routes.py", "serve", "--port", str(ports.first)]
            with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as server:
                try:
                    return json.loads(server.stdout.readline())
                finally:
                    server.terminate()

    def library_names(self):
        names = [f"{holder}.{name}" for holder, calls in CALLS.items() for name in calls.split()]
        names += [f"fairdraw:{name}" for name in fairdraw.__all__]
        for name, value in vars(errors).items():
            if isinstance(value, type) and issubclass(value, errors.FairdrawError):
                names.append(f"fairdraw.errors:{name}")
        for page in (self.checkout / "docs").rglob("*.md"):
            for module, imported in re.findall(r"from (fairdraw[\w.]*) import ([\w, ]+)", page.read_text()):
                names += [f"{module}:{name.strip()}" for name in imported.split(",")]
        return names

    def compare_with_docs(self, found):
        """Refuse a pin that misses something which the release's docs name."""
        docs = {page.name: page.read_text() for page in (self.checkout / "docs").rglob("*.md")}
        named = re.findall(r"^\| `(fairdraw_\w+|FAIRDRAW_\w+)`", "\n".join(docs.values()), re.MULTILINE)
        named += re.findall(r"`(?:\.\w+)*(\.\w+)\(", docs["library.md"])
        text = json.dumps(found)
        if missed := [name for name in named if f'{name}"' not in text]:
            raise SystemExit(f"the docs name these, but they were not found: {', '.join(missed)}")


def pack(content, file):
    file.write_bytes(gzip.compress(content, mtime=0))


def write_json(file, document):
    """One line for each item of a member, so that the file can be searched."""

    def dump(value):
        return json.dumps(value, ensure_ascii=False)

    members = []
    for name, value in document.items():
        if isinstance(value, dict):
            text = "{\n" + ",\n".join(f"  {dump(key)}: {dump(item)}" for key, item in value.items()) + "\n}"
        elif isinstance(value, list):
            text = "[\n" + ",\n".join(f"  {dump(item)}" for item in value) + "\n]"
        else:
            text = dump(value)
        members.append(f"{dump(name)}: {text}")
    file.write_text("{\n" + ",\n".join(members) + "\n}\n")


def main(checkout, destination):
    assert Path(fairdraw.__file__).is_relative_to(checkout), "start this through tests.release.pin"
    with TemporaryDirectory(prefix="fairdraw-") as scratch, Postgres(fsync="off") as postgres:
        folder = Path(scratch, "release")
        folder.mkdir()
        recorder = Recorder(checkout, folder, Path(scratch), postgres)
        facts = {kind: recorder.record_installation(kind) for kind in KINDS}
        recorder.record_interfaces(facts["postgresql"])
        if destination.name == "0.1.0":
            for kind in KINDS:
                recorder.record_faults(kind)
        shutil.copytree(folder, destination, copy_function=shutil.copyfile)
    print(f"Pinned {destination.name}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
