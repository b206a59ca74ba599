"""One real Postgres for the run, and a fresh database in it for each test."""

import os
import secrets
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient
from hypothesis import settings as hypothesis_settings
from psycopg.conninfo import make_conninfo

from app.application import create_app
from app.services.admin import job_runner, keys
from app.settings import get_settings
from app.store import database, postgres, schema
from app.store.tables.platform import jobs
from tests.processes import ADMIN_KEY, Service, reachable_folder

KEYS = {"admin": ADMIN_KEY, "operator": "operator-key-for-tests", "viewer": "viewer-key-for-tests"}

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A developer's own settings must not steer the tests, least of all toward a real database.
for name in [name for name in os.environ if name.startswith("RESTOCK_") and not name.startswith("RESTOCK_TEST_")]:
    del os.environ[name]
os.environ["RESTOCK_THREADS"] = "1"


def pytest_addoption(parser):
    parser.addoption("--requests-per-call", type=int, default=8, help="How many requests Schemathesis generates.")


@pytest.fixture(scope="session")
def postgres_url():
    """RESTOCK_TEST_DATABASE_URL, whose user must be allowed to create databases, or else an embedded server."""
    if url := os.environ.get("RESTOCK_TEST_DATABASE_URL"):
        yield url
        return
    with reachable_folder() as folder, postgres.embedded(folder) as url:
        with psycopg.connect(url, autocommit=True) as server:
            server.execute("ALTER SYSTEM SET fsync = off")  # Tests of crashes start servers of their own.
            server.execute("SELECT pg_reload_conf()")
        yield url


@contextmanager
def scratch_database(postgres_url, template="template0"):
    name = f"restock_test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE {template} ENCODING 'UTF8'")
        try:
            yield name, make_conninfo(postgres_url, dbname=name)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def new_database(postgres_url):
    """`with new_database() as url`: a migrated database with a key for each role. For fixtures of any scope."""
    with scratch_database(postgres_url) as (template, url):
        engine = database.create_engine(url)
        with engine.begin() as db:
            schema.migrate(db)
            for role, secret in KEYS.items():
                keys.create(db, keys.KeyRequest(name=role, role=role), secret)
        engine.dispose()

        @contextmanager
        def copy():
            with scratch_database(postgres_url, template) as (_, url):
                yield url

        yield copy


@pytest.fixture
def database_url(new_database):
    with new_database() as url:
        yield url


@pytest.fixture
def engine(database_url):
    engine = database.create_engine(database_url)
    yield engine
    engine.dispose()


@pytest.fixture
def db(engine):
    """A connection. Call `db.commit()` before a request or a job should see what it wrote."""
    with engine.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def application():
    """Built once, because that is slow. `app` points it at each test's database."""
    return create_app(sa.create_engine("postgresql+psycopg://"))


@pytest.fixture
def app(application, engine):
    application.state.engine = engine
    return application


@pytest.fixture
def client_for(app):
    """`client_for(key)`: an in-process HTTP client that sends that key."""
    with ExitStack() as stack:
        yield lambda key: stack.enter_context(
            TestClient(app, headers={"Authorization": f"Bearer {key}"} if key else {})
        )


@pytest.fixture
def client(client_for):
    """Sends no key."""
    return client_for(None)


@pytest.fixture
def admin(client_for):
    return client_for(KEYS["admin"])


@pytest.fixture
def operator(client_for):
    return client_for(KEYS["operator"])


@pytest.fixture
def viewer(client_for):
    return client_for(KEYS["viewer"])


@pytest.fixture
def run_jobs(engine):
    """`run_jobs()` runs every queued job to its end in this process."""

    def run():
        with engine.connect() as db:
            entries = db.scalars(sa.select(jobs.c.entry).where(jobs.c.status == "queued").order_by(jobs.c.id)).all()
        for entry in entries:
            job_runner.run(engine, entry)

    return run


@pytest.fixture
def configure(monkeypatch):
    """`configure(max_rows=10)` changes settings in this process, for one test."""

    def change(**values):
        for name, value in values.items():
            monkeypatch.setattr(get_settings(), name, value)

    return change


@pytest.fixture
def live_service(database_url):
    """A real `restock serve`, with its worker, on the test's database."""
    with Service(database_url=database_url) as service:
        yield service.ready()


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("RESTOCK_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"The public data sets are not in {folder}. Set RESTOCK_TEST_DATA to their folder.")
    return folder
