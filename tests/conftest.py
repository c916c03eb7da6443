"""Fixtures for every test: real databases and servers, and a clock under the test's control."""

import compileall
import gc
import os
import shutil
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

import fairdraw
from tests.support.clock import Clock
from tests.support.postgres import Postgres
from tests.support.redis import Redis
from tests.support.server import Server, run_cli

settings.register_profile(
    "fairdraw",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("fairdraw")


def pytest_configure():
    # A developer's own settings may point at a real database.
    for name in [name for name in os.environ if name.startswith("FAIRDRAW_")]:
        del os.environ[name]
    # Where PYTHONDONTWRITEBYTECODE is set, each server and command would otherwise compile the package anew.
    compileall.compile_dir(fairdraw.__path__[0], quiet=2)
    gc.set_threshold(20_000, 10, 10)
    Server.may_fork = True


def pytest_collection_finish():
    gc.freeze()  # modules and tests live to the end, so no collection need walk them


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


def fail_skip_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip when CI is set. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def postgres():
    """Shared between tests; to break a server, use `own_postgres`."""
    with Postgres(fsync="off", max_connections="200") as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    """Shared between tests; to break a server, use `own_redis`."""
    with Redis() as server:
        yield server


@pytest.fixture
def own_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def own_redis():
    with Redis() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    redis_server.flush()
    return redis_server.url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'fairdraw.db'}"


@pytest.fixture
def postgres_url(postgres):
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "fairdraw.db"
    fairdraw.Fairdraw(f"sqlite:///{path}").close()
    return path


@pytest.fixture(scope="session")
def postgres_template(postgres):
    url = postgres.create_database()
    fairdraw.Fairdraw(url).close()
    return url


@pytest.fixture
def migrated_sqlite_url(sqlite_template, sqlite_url):
    shutil.copy(sqlite_template, sqlite_url.removeprefix("sqlite:///"))
    return sqlite_url


@pytest.fixture
def migrated_postgres_url(postgres, postgres_template):
    url = postgres.create_database(copy_of=postgres_template)
    yield url
    postgres.drop_database(url)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """An empty database of each kind in turn. For `app` and `own_shop` its tables come copied."""
    name = "sqlite_url" if request.param == "sqlite" else "postgres_url"
    if {"app", "own_shop"} & set(request.fixturenames):
        name = f"migrated_{name}"
    return request.getfixturevalue(name)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def app(database_url, clock):
    with fairdraw.Fairdraw(database_url, clock=clock) as app:
        yield app


@pytest.fixture
def cli(database_url, tmp_path):
    """`cli(*args, check=True, env=None, input=None)` runs the command line in `tmp_path`."""
    return partial(run_cli, database_url, tmp_path)


@pytest.fixture
def serve():
    """`serve(database_url, *flags, env=None, prefix=())` starts a server and waits until it is ready."""
    with ExitStack() as servers:
        yield lambda *args, **options: servers.enter_context(Server(*args, **options))
