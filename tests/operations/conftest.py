import shutil

import pytest

from fairdraw import Fairdraw
from tests.api.shop import campaign_toml
from tests.cli.conftest import database_url, run
from tests.operations.installation import stock_up

__all__ = ["database_url", "run"]


@pytest.fixture(scope="session")
def _stocked(tmp_path_factory):
    path = tmp_path_factory.mktemp("stocked") / "fairdraw.db"
    with Fairdraw(f"sqlite:///{path}") as app:
        return path, stock_up(app)


@pytest.fixture
def file(tmp_path):
    """Where `sqlite_url` points."""
    return tmp_path / "fairdraw.db"


@pytest.fixture
def past(_stocked, file):
    """Puts a used database at `file`, and returns what happened in it."""
    shutil.copy(_stocked[0], file)
    return _stocked[1]


@pytest.fixture
def giant(past, sqlite_url, tmp_path, monkeypatch):
    """A win in the campaign `giant`, which has the database `big` to itself."""
    monkeypatch.setenv("FAIRDRAW_DATABASES", f"big=sqlite:///{tmp_path}/big.db")
    with Fairdraw(sqlite_url) as app:
        app.campaigns.apply_toml(campaign_toml("giant", top='database = "big"'))
        return app.draw("giant", "ann", "first")
