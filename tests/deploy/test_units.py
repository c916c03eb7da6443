"""The systemd unit, the Dockerfile and the Compose file, as far as they run without systemd and Docker."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest
import yaml

from fairdraw.api.serve import CONNECTIONS_MAX, SHUTDOWN_WAIT_S
from fairdraw.settings import Settings
from tests.api.shop import Shop, draw
from tests.deploy.test_nginx import CONFIGURATION, Nginx
from tests.support import require
from tests.support.server import Server

CHECKOUT = Path(__file__).parents[2]
UNIT = (CHECKOUT / "deploy/fairdraw.service").read_text()
DOCKERFILE = (CHECKOUT / "deploy/Dockerfile").read_text().replace("\\\n", "")
COMPOSE = (CHECKOUT / "deploy/compose.yml").read_text()
PROGRAMS = Path(sys.executable).parent


class Started(Server):
    """A server with the command and variables of a deployment file, on loopback and a free port."""

    def __init__(self, command, variables):
        super().__init__(variables["FAIRDRAW_DATABASE_URL"], env=variables)
        self._command = command
        self._environment |= {"FAIRDRAW_HOST": "127.0.0.1", "FAIRDRAW_PORT": str(self.port)}

    def run_beside(self, command):
        return subprocess.run(command, env=self._environment, capture_output=True, timeout=60).returncode


def directives(name):
    return re.findall(rf"^{name}=(.*)", UNIT, re.MULTILINE)


def instructions(name, text=DOCKERFILE):
    return re.findall(rf"^{name} (.*)", text, re.MULTILINE)


def variables_of(words):
    return dict(word.split("=", 1) for word in words)


def start_command():
    return [word for name in ("ENTRYPOINT", "CMD") for word in json.loads(*instructions(name))]


@pytest.mark.parametrize("text", [UNIT, DOCKERFILE, COMPOSE], ids=["unit", "Dockerfile", "Compose"])
def test_every_variable_is_a_setting(text):
    names = {field.name for field in msgspec.structs.fields(Settings)} | {"host", "port", "workers"}
    assert {name.lower() for name in re.findall(r"FAIRDRAW_(\w+)", text)} <= names


def test_limits_leave_room_for_a_servers_connections_and_its_stop():
    server = yaml.safe_load(COMPOSE)["services"]["server-1"]
    assert min(int(*directives("LimitNOFILE")), server["ulimits"]["nofile"]["hard"]) >= CONNECTIONS_MAX + 1024
    assert min(int(*directives("TimeoutStopSec")), int(server["stop_grace_period"][:-1])) > SHUTDOWN_WAIT_S


def test_unit_is_valid_and_its_command_serves_and_stops(tmp_path):
    analyze = require("systemd-analyze", "apt-get install systemd")
    unit = tmp_path / "fairdraw.service"
    unit.write_text(UNIT.replace("/opt/fairdraw/bin", str(PROGRAMS)))
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True, timeout=60)
    # A misspelt directive is only a warning, which names the unit.
    assert verified.returncode == 0 and unit.name not in verified.stderr, verified.stderr

    command = shlex.split(directives("ExecStart")[0].replace("/opt/fairdraw/bin", str(PROGRAMS)))
    [state] = directives("StateDirectory")
    variables = variables_of(
        line.replace(f"/var/lib/{state}", str(tmp_path)) for line in directives("Environment")
    )
    assert variables["FAIRDRAW_DATABASE_URL"].startswith(f"sqlite:///{tmp_path}")
    with Started(command, variables) as server:
        assert server.stop() == 0
    assert (tmp_path / "fairdraw.db").exists()


def test_dockerfile_installs_starts_and_reports_its_health(tmp_path):
    text = DOCKERFILE.replace("/build", f"{tmp_path}/build").replace("/data", f"{tmp_path}/data")
    let_in = re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE)
    (tmp_path / "build").mkdir()
    for *sources, target in map(str.split, instructions("COPY", text)):
        assert set(sources) <= set(let_in)
        for source in (CHECKOUT / name for name in sources):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target)
    # The dependencies are this environment's; test_install.py covers installing them.
    site = tmp_path / "site"
    only_fairdraw = ["--no-deps", "--no-compile", "--target", site]
    install = [sys.executable, "-m", *shlex.split(instructions("RUN", text)[0])]
    subprocess.run([*install, *only_fairdraw], check=True, capture_output=True, timeout=300)

    variables = variables_of(instructions("ENV", text)[0].split())
    assert variables["FAIRDRAW_DATABASE_URL"].startswith(f"sqlite:///{tmp_path}")
    variables |= {"PATH": f"{site}/bin:{PROGRAMS}:{os.environ['PATH']}", "PYTHONPATH": str(site)}
    health = json.loads(instructions("HEALTHCHECK")[0].partition(" CMD ")[2])
    with Started(start_command(), variables) as server:
        assert server.run_beside(health) == 0
        assert server.client().get("/console").status_code == 200  # the templates came along
        server.kill()
        assert server.run_beside(health) == 1
    assert instructions("USER") == re.findall(r"useradd --uid ([1-9]\d*)", DOCKERFILE) != []


def test_composed_servers_serve_behind_nginx(postgres_url, redis_url):
    text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", COMPOSE.replace("${FAIRDRAW_TOKEN_SECRET:-}", '""'))
    text = re.sub(r"\$\{\w+:\?.*?\}", "from-the-env-file", text)
    text = text.replace("postgresql://fairdraw@postgres:5432/fairdraw", postgres_url)
    services = yaml.safe_load(text.replace("redis://redis:6379/0", redis_url))["services"]
    settings = [service["environment"] for service in services.values() if "build" in service]
    upstream = re.findall(r"server (\S+) max_fails", CONFIGURATION.read_text())
    assert [f"{each['FAIRDRAW_HOST']}:{each['FAIRDRAW_PORT']}" for each in settings] == upstream
    for each in settings:
        assert (each["FAIRDRAW_DATABASE_URL"], each["FAIRDRAW_REDIS_URL"]) == (postgres_url, redis_url)

    with Shop(postgres_url) as shop, ExitStack() as stack:
        campaign, path = shop.new_campaign(), {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        servers = [stack.enter_context(Started(start_command(), each | path)) for each in settings]
        nginx = stack.enter_context(Nginx([server.port for server in servers]))
        client = stack.enter_context(nginx.client("127.0.0.1", shop.auth("draw")))
        first = draw(client, campaign, "ann")
        servers[0].kill()
        assert first.json()["outcome"] == "won"
        assert draw(client, campaign, "ann").json() == first.json()
