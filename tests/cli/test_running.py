import json
import re
import shlex
import socket
import subprocess

import pytest
from cyclopts import CycloptsError

from fairdraw import Fairdraw
from fairdraw.cli import app as commands
from fairdraw.cli.demo import prepare_demo
from fairdraw.settings import Settings, load_settings
from tests.support import require
from tests.support.daemon import wait_until
from tests.support.server import FAIRDRAW, Server


class Demo(Server):
    def command(self):
        return [*FAIRDRAW, "demo"]

    def process_options(self):
        return {"env": super().process_options()["env"] | {"FAIRDRAW_PORT": str(self.port)}}


def test_curl_lines_and_links_that_the_demo_prints_work(database_url):
    require("curl", "apt-get install curl")
    with Demo(database_url) as demo:
        wait_until(lambda: "Ctrl-C" in demo.log(), "the banner")
        drawn, campaign = (
            json.loads(subprocess.check_output([*shlex.split(line), "-s", "--noproxy", "*"], timeout=30))
            for line in re.findall(r"^ +(curl .*)", demo.log(), re.MULTILINE)
        )

        assert drawn["outcome"] in ("won", "lost")
        assert campaign["draws"] == 1
        for path, key in re.findall(r"(/console|/redeem)#key=(\S+)", demo.log()):
            opened = demo.client().post("/console/login", data={"key": key, "next": path})
            assert (opened.status_code, opened.headers["location"]) == (303, path)
        links = re.findall(r"^  \w+'s \w+ +(http\S+)", demo.log(), re.MULTILINE)
        assert [demo.client().get(link, follow_redirects=True).status_code for link in links] == [200] * 4
        code = re.search(r"more chances: (\S+)", demo.log())[1]
        with Fairdraw(database_url) as app:
            assert app.exchange("demo", "alice", code).count == 3
        assert drawn["drawings"] == ["grand"]
        assert demo.terminate() == 0


def test_second_demo_replaces_its_keys_and_a_closed_campaign(database_url):
    with Fairdraw(database_url) as app:
        own = app.keys.create("admin")
        prepare_demo(app, "http://localhost")
        earlier = {key.id for key in app.keys.active().values()}
        assert app.code_sets.get("demo-vouchers").worth.amount == "10.00"
        app.campaigns.close("demo")
        app.code_sets.create("demo-vouchers", worth={"percent": "5"})

        assert "/demo-2/draws" in prepare_demo(app, "http://localhost")
        assert earlier & {key.id for key in app.keys.active().values()} == {own.id}


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_port_in_use_is_refused_even_if_its_owner_would_share_it(cli, command):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        result = cli(command, "--port", taken.getsockname()[1], check=False)

    assert (result.returncode, result.stdout) == (1, "")
    assert "in use" in result.stderr and "--port" in result.stderr


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_the_variables_of_a_kubernetes_service_change_nothing(monkeypatch, command):
    def port(*flags):
        return commands.parse_args([command, *flags], exit_on_error=False)[1].arguments["port"]

    for service in ("FAIRDRAW", "FAIRDRAW_DATABASE", "FAIRDRAW_REDIS", "FAIRDRAW_WORKERS"):
        link = "tcp://127.0.0.9:80"
        variables = {"PORT": link, "PORT_80_TCP": link, "SERVICE_HOST": "127.0.0.9", "SERVICE_PORT": "80"}
        for name, value in variables.items():
            monkeypatch.setenv(f"{service}_{name}", value)

    assert (port(), port("--port", "9000"), load_settings()) == (8000, 9000, Settings())
    for wrong in ("tcp://127.0.0.9:80", "eighty", "0"):
        with pytest.raises(CycloptsError, match="--port"):
            port("--port", wrong)


def test_several_workers_on_sqlite_are_refused(cli):
    result = cli("serve", "--workers", 2, check=False)

    assert result.returncode == 1
    assert "PostgreSQL" in result.stderr and "Traceback" not in result.stderr
