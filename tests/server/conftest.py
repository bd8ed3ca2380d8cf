import os
import shutil
from contextlib import contextmanager

import pytest

from tests.support import live
from tests.support.browser import browser, chromium, page  # noqa: F401

ON_POSTGRES = os.environ.get("DATABASE_URL", "").startswith("postgres")


def postgres_url():
    if not ON_POSTGRES:
        missing("PostgreSQL: set DATABASE_URL")
    if not shutil.which("redis-server"):
        missing("Redis: install redis-server")
    return os.environ["DATABASE_URL"]


def missing(what):
    (pytest.fail if os.environ.get("KUIPER_TESTS_REQUIRE_SERVERS") == "1" else pytest.skip)(f"Needs {what}.")


@contextmanager
def logs_shown(site):
    """pytest shows what is printed here only if the test has failed."""
    before = site.logs()
    yield site
    for name, log in site.logs().items():
        if added := log.removeprefix(before.get(name, "")):
            print(f"--- {name} ---\n{added}")


@pytest.fixture(scope="package")
def shared_sqlite_site(tmp_path_factory):
    with live.sqlite_site(tmp_path_factory.mktemp("sqlite-site")) as site:
        yield site


@pytest.fixture(scope="package")
def shared_postgres_site(tmp_path_factory):
    with live.postgres_site(tmp_path_factory.mktemp("postgres-site"), postgres_url()) as site:
        yield site


@pytest.fixture(scope="module")
def shared_unlocked_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlocked-site")
    settings = "tests.support.live_unlocked"
    with live.postgres_site(folder, postgres_url(), servers=2, settings=settings, balanced=False) as site:
        yield site


@pytest.fixture
def sqlite_site(shared_sqlite_site):
    with logs_shown(shared_sqlite_site) as site:
        yield site


@pytest.fixture
def postgres_site(shared_postgres_site):
    with logs_shown(shared_postgres_site) as site:
        yield site


@pytest.fixture
def unlocked_site(shared_unlocked_site):
    with logs_shown(shared_unlocked_site) as site:
        yield site


@pytest.fixture
def site(request):
    """Three processes on PostgreSQL if DATABASE_URL names one, else one threaded process on SQLite."""
    return request.getfixturevalue("postgres_site" if ON_POSTGRES else "sqlite_site")


@pytest.fixture
def tenant(site):
    return site.new_tenant()
