"""Programs written against a release keep working."""

import json

import pytest

from fairdraw import Fairdraw
from fairdraw.campaigns.file import read_file
from fairdraw.forecast import forecast
from fairdraw.times import system_clock
from tests.release import interfaces
from tests.release.comparison import breaks
from tests.release.measured import measured_server
from tests.release.pinned import Installation


@pytest.fixture
def released(release):
    return json.loads((release / "interfaces.json").read_text())


@pytest.fixture(scope="module")
def client(release, postgres, redis_server):
    installation = Installation(postgres.create_database(), postgres.create_database())
    installation.load(release / "postgresql")
    facts = json.loads((release / "postgresql" / "facts.json").read_text())
    redis_server.flush()
    with measured_server(installation, facts, redis_server.url) as client:
        yield client
    for url in installation.urls:
        postgres.drop_database(url)


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return interfaces.read_commands(tmp_path_factory.mktemp("commands"))


def test_routes_and_schemas_stay(released, client):
    assert breaks(released["api"], interfaces.describe_api(client.get("/openapi.json").json())) == []


def test_the_routes_of_pages_stay(released, client):
    assert breaks(released["pages"], interfaces.describe_pages(client, released["pages"])) == []
    assert interfaces.describe_pages(client, ["/console/no-such-page"]) == {}


def test_metrics_and_their_labels_stay(released, client):
    assert breaks(released["metrics"], interfaces.describe_metrics(client.get("/metrics").text)) == []


def test_commands_and_flags_stay(released, commands):
    assert breaks(released["commands"], interfaces.describe_commands(commands["help"])) == []


def test_settings_keep_their_names(released, commands):
    assert breaks(released["settings"], interfaces.describe_settings(commands["variables"])) == []


def test_library_calls_stay(released, sqlite_url):
    names = [subject for subject in released["library"] if " " not in subject]
    with Fairdraw(sqlite_url) as app:
        assert breaks(released["library"], interfaces.describe_library(app, names)) == []


def test_the_documented_forecast_still_runs(release):
    rules = read_file(release / "sqlite" / "spring.toml")
    result = forecast(rules, 100, traffic="daily", budget=0, now_ms=system_clock())
    assert [prize.id for prize in result.prizes] == ["voucher", "hat"]
