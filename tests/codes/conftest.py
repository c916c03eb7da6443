"""Setting up a database takes longer than most of these tests, so they share one and empty it."""

from contextlib import ExitStack

import pytest

from fairdraw import Fairdraw
from fairdraw.settings import Settings
from fairdraw.storage.tables import metadata


@pytest.fixture(scope="session")
def kept_sqlite(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('codes') / 'fairdraw.db'}"


@pytest.fixture(scope="session")
def kept_postgresql(postgres):
    return postgres.create_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def kind(request):
    return request.param


@pytest.fixture
def open_app(request, kind, clock):
    """`open_app(**settings)` opens one more instance on the test's database, which must end up sound."""
    url = request.getfixturevalue(f"kept_{kind}")
    with ExitStack() as apps:

        def open_app(**settings):
            return apps.enter_context(Fairdraw(url, clock=clock, settings=Settings(**settings)))

        yield open_app
        app = open_app()
        problems = app.check().problems
        app.storage.write(lambda tx: [tx.execute(table.delete()) for table in metadata.sorted_tables[::-1]])
        assert not problems


@pytest.fixture
def plain(open_app):
    return open_app()


@pytest.fixture(params=["alone", "redis"])
def two(request, open_app):
    """Two instances on one database, without Redis and with it."""
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    return [open_app(redis_url=url, code_pool_size=20) for _ in range(2)]


@pytest.fixture
def either(two):
    return two[0]
