import json

import pytest

from tests.release.pinned import HERE, KINDS, OWN_DATABASE, RELEASES, Installation


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    """The folder of each pinned release in turn."""
    return HERE / request.param


@pytest.fixture(params=KINDS)
def folder(request, release):
    """What the release made on each kind of database."""
    return release / request.param


@pytest.fixture
def facts(folder):
    return json.loads((folder / "facts.json").read_text())


@pytest.fixture
def empty(request, folder, tmp_path):
    """Two empty databases of the folder's kind."""
    if folder.name == "sqlite":
        yield Installation(f"sqlite:///{tmp_path}/home.db", f"sqlite:///{tmp_path}/{OWN_DATABASE}.db")
        return
    postgres = request.getfixturevalue("postgres")
    installation = Installation(postgres.create_database(), postgres.create_database())
    yield installation
    for url in installation.urls:
        postgres.drop_database(url)


@pytest.fixture
def old(empty, folder):
    """The installation as the release left it."""
    empty.load(folder)
    return empty
