import io
import json

import polars as pl
import pytest
import sqlalchemy as sa

from app.store import backup, database
from app.store.tables.orders import order_runs
from tests.conftest import scratch_database
from tests.processes import ADMIN_KEY
from tests.releases.record import DAY, FOLDER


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


@pytest.mark.parametrize("release", sorted(str(path.parent.relative_to(FOLDER)) for path in FOLDER.rglob("backup.zip")))
def test_what_a_release_stored_migrates_whole_and_gives_the_same_orders(release, engine, client_for):
    with engine.begin() as db, (FOLDER / release / "backup.zip").open("rb") as file:
        backup.restore(db, file)
    http = client_for(ADMIN_KEY)
    for method, path, body, answer in json.loads((FOLDER / release / "answers.json").read_text()):
        assert_holds(http.request(method, path, json=body).json(), answer, path)


def test_a_run_of_the_first_release_can_be_undone_placed_and_run_again(engine, client_for):
    """That release stored an overridden line with the planner's quantity in place of its own."""
    with engine.begin() as db, (FOLDER / "0.1.0" / "backup.zip").open("rb") as file:
        backup.restore(db, file)
        stored = pl.read_parquet(db.scalar(sa.select(order_runs.c.lines)))
    http, own = client_for(ADMIN_KEY), stored.row(0, named=True)
    change = {"kind": "quantity", "location": own["location"], "sku": own["sku"], "order_date": DAY, "quantity": 500}
    made = http.post("/overrides", json=change | {"reason": "Fair"}).json()
    note = pl.Series([{"id": made["id"], "quantity": 500.0}], dtype=stored.schema["override"])
    first = stored.head(1).with_columns(quantity=500.0, constraint=pl.lit("override"), override=note)
    pl.concat([first, stored.slice(1)], how="vertical_relaxed").write_parquet(file := io.BytesIO())
    with engine.begin() as db:
        db.execute(order_runs.update().values(lines=file.getvalue(), created_at=sa.func.now()))

    def quantities():
        return [line["quantity"] for line in http.get("/orders/1").json()["lines"]]

    assert quantities()[0] == 500
    http.delete(f"/overrides/{made['id']}").raise_for_status()
    assert quantities() == stored["quantity"].to_list()
    assert http.get("/app/series/view", params={"location": own["location"], "sku": own["sku"]}).is_success
    placed = http.post("/purchase-orders", json={"supplier": own["supplier"]}).json()
    assert placed["units"] == stored.filter(supplier=own["supplier"])["quantity"].sum()
    again = http.post("/orders/current/rerun").json()
    assert (again["runs"], again["totals"]["units"]) == ([2], stored["quantity"].sum() - placed["units"])
