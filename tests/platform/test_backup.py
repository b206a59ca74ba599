import io
import zipfile

import pytest
import sqlalchemy as sa

from app.errors import Conflict, InvalidInput
from app.services.admin import job_runner
from app.store import backup, database
from app.store.tables import metadata
from tests.conftest import scratch_database
from tests.platform import shop
from tests.processes import restock


@pytest.fixture
def empty(postgres_url):
    with scratch_database(postgres_url) as (_, url):
        engine = database.create_engine(url)
        yield url, engine
        engine.dispose()


def contents(engine):
    """Of every table but those of forecasts, which are made again."""
    tables = {name: table for name, table in metadata.tables.items() if name not in ("forecasts", "forecast_batches")}
    with engine.connect() as db:
        return {name: sorted(map(repr, db.execute(table.select()))) for name, table in tables.items()}


def saved(engine):
    file = io.BytesIO()
    backup.save(engine, file)
    return file


def test_a_restored_service_has_every_row_gives_the_same_orders_and_carries_on(
    trained, run_jobs, app, engine, database_url, empty, tmp_path
):
    awkward = "tab\t, newline\n, \\N and é"
    shop.ok(trained.post("/items", json={"rows": [{"sku": "48", "pack_size": 2, "note": awkward}]}))
    shop.ok(trained.post("/keys", json={"name": awkward, "role": "viewer"}))
    shop.ok(trained.post("/backtests", json={"forecasters": ["moving_average"], "policies": ["newsvendor"]}))
    run_jobs()
    first = shop.ok(shop.order(trained, key="week 16"))
    expected = shop.ok(shop.order(trained, on_hand=0, dry_run=True))
    waiting = shop.train(trained)
    file, (url, restored) = tmp_path / "all of it.zip", empty

    assert restock("backup", file, database_url=database_url).returncode == 0
    assert restock("restore", file, database_url=url).returncode == 0

    assert file.stat().st_mode & 0o077 == 0
    assert contents(restored) == contents(engine)
    app.state.engine = restored
    assert shop.ok(shop.order(trained, key="week 16")) == first
    assert shop.ok(shop.order(trained, on_hand=0, dry_run=True)) == expected
    assert shop.ok(shop.order(trained, on_hand=0))["id"] == first["id"] + 1
    with restored.begin() as db:
        job_runner.recover(db)
        entry = db.scalar(sa.text("SELECT id FROM procrastinate_jobs"))
    job_runner.run(restored, entry)
    assert shop.ok(trained.get(f"/jobs/{waiting['id']}"))["result"]["model"] == 2


def test_a_restore_never_overwrites(engine, db):
    with pytest.raises(Conflict, match="already has tables"):
        backup.restore(db, saved(engine))


@pytest.mark.parametrize("damage", ["cut short", "one byte"])
def test_a_damaged_backup_is_refused_and_leaves_the_database_empty(engine, empty, damage):
    file = saved(engine)
    keys = zipfile.ZipFile(file).getinfo("keys")
    data = bytearray(file.getvalue())
    if damage == "cut short":
        del data[-100:]
    else:
        data[keys.header_offset + keys.compress_size] ^= 1
    with pytest.raises(InvalidInput, match="not a whole"), empty[1].begin() as db:
        backup.restore(db, io.BytesIO(data))
    assert sa.inspect(empty[1]).get_table_names() == []
