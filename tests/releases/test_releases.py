import json

import pytest

from app.store import backup, database
from tests.conftest import scratch_database
from tests.processes import ADMIN_KEY
from tests.releases.record import FOLDER


@pytest.fixture
def engine(postgres_url):
    """An empty database, in place of the usual migrated one."""
    with scratch_database(postgres_url) as (_, url):
        engine = database.create_engine(url)
        yield engine
        engine.dispose()


def assert_holds(now, then, where):
    """A later release may add fields. Decimals may differ in their last places between processors."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value, f"{where}.{name}")
    elif isinstance(then, list):
        for i, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{i}]")
    else:
        assert now == (pytest.approx(then, rel=1e-3, abs=0.011) if isinstance(then, float) else then), where


@pytest.mark.parametrize("release", sorted(path.parent.name for path in FOLDER.glob("*/backup.zip")))
def test_what_a_release_stored_migrates_whole_and_gives_the_same_orders(release, engine, client_for):
    with engine.begin() as db, (FOLDER / release / "backup.zip").open("rb") as file:
        backup.restore(db, file)
    http = client_for(ADMIN_KEY)
    for method, path, body, answer in json.loads((FOLDER / release / "answers.json").read_text()):
        assert_holds(http.request(method, path, json=body).json(), answer, path)
