"""Forecasts are made in chunks, stored, shared between processes, and never stale."""

import numpy as np
import pytest
import sqlalchemy as sa

from app.core.chunks import SERIES_PER_CHUNK
from app.core.forecasting.forecaster import Forecaster
from app.core.generated import generate
from app.services import history
from app.services.forecasts import prefetch, stored
from app.services.models import registry
from app.store import stock
from app.store.tables.data import stock_reports
from app.store.tables.models import forecast_batches, forecasts
from tests.orders.conftest import day, item, ok


@pytest.fixture
def pooled(monkeypatch):
    """The horizon of each forecast that is computed."""
    horizons, pool = [], Forecaster.pool

    def counted(forecaster, panel, horizon, *others):
        horizons.append(horizon)
        return pool(forecaster, panel, horizon, *others)

    monkeypatch.setattr(Forecaster, "pool", counted)
    return horizons


def restart():
    for cache in (stored._made, stored._load_or_compute):
        cache.cache_clear()


def count(db, table):
    return db.scalar(sa.select(sa.func.count()).select_from(table))


def test_a_history_of_several_chunks_is_read_and_forecast_as_it_would_be_in_memory(empty_shop, db):
    chain = generate(SERIES_PER_CHUNK + 50, 8)
    late = chain.items["location"][0]  # so that ids are not in the order of rows
    for part in (chain.sales().remove(location=late), chain.sales().filter(location=late)):
        ok(empty_shop.http.post("/sales?grain=period", content=part.write_csv()))
    empty_shop.train()
    past, model = history.load(db), registry.serving(db)
    whole, sold = past.take(slice(None)), ~np.isnan(chain.panel.sales).all(axis=1)
    rows = past.rows(chain.items.filter(sold))
    np.testing.assert_array_equal(whole.sales[rows], chain.panel.sales[sold])
    np.testing.assert_array_equal(whole.stockout[rows], chain.panel.stockout[sold])
    served, expected = stored.forecast(db, model, past, 13).take(rows[::-1]), model.model.forecast(whole, 13)
    np.testing.assert_array_equal(served.mean, expected.mean[rows[::-1]])


def test_another_process_reads_the_stored_forecast_and_computes_none(empty_shop, pooled):
    empty_shop.sell({"A": [5] * 11 + [2], "B": [20] * 12}, flagged=False).train()

    def ask():
        return empty_shop.forecast(), empty_shop.order(item("A", 0), item("B", 30), dry_run=True)

    pooled.clear()
    before = ask()
    restart()
    assert (ask(), pooled) == (before, [13])


def test_a_forecast_that_other_code_stored_is_not_read(shop, pooled, monkeypatch):
    shop.forecast()
    monkeypatch.setattr(stored, "_CODE", "upgraded")
    shop.forecast()
    assert pooled == [13, 13]


def test_dry_runs_and_the_real_call_share_the_forecast_that_was_made_ahead_of_them(shop, pooled, db):
    prefetch.prepare(db)
    assert pooled == [13]
    shop.order(item(), dry_run=True)
    assert count(db, forecasts) == 0
    shop.order(item())
    assert (pooled, count(db, forecasts)) == ([13], 1)


def test_long_lead_times_share_one_longer_forecast(shop, pooled):
    for days in (120, 14, 200, 360, 150):
        shop.order(item(lead_time_days=days))
    assert len(pooled) == 1


def test_forecasts_of_older_data_are_deleted(shop, db):
    shop.forecast()
    batches = count(db, forecast_batches)
    for week in (1, 2):
        shop.sell({"A": [5], "B": [20]}, until=week).forecast()
    assert (count(db, forecasts), count(db, forecast_batches)) == (1, batches)


def test_packing_the_reports_of_stock_changes_no_stockout_and_later_calls_still_win(empty_shop, engine, db):
    def stockouts():
        return [(row["sku"], row["period"]) for row in ok(empty_shop.http.get("/lost-sales"))["items"]]

    empty_shop.sell({"A": [5] * 12, "B": [20] * 12}, flagged=False).train()
    empty_shop.order(item("A", 9), item("B", 0), item("LATE", 0, in_transit=[5]))
    empty_shop.order(item("A", 0), item("B", 90))
    empty_shop.sell({"A": [5], "B": [20]}, until=1, flagged=False)
    assert stockouts() == [("A", day(-7))]
    with engine.begin() as writer:
        stock.compact(writer)
    assert (stockouts(), count(db, stock_reports)) == ([("A", day(-7))], 0)
    empty_shop.order(item("A", 9))
    assert stockouts() == []
    ok(
        empty_shop.http.post(
            "/sales?grain=period&partial=true", json={"rows": [{"sku": "LATE", "date": day(-7), "quantity": 2}]}
        )
    )
    assert stockouts() == [("LATE", day(-7))]


def test_a_call_that_is_read_and_answered_in_parts_keeps_every_line_in_order(shop):
    skus = [*map(str, range(20_000)), "B"]
    lines = shop.order(*map(item, skus), dry_run=True)["lines"]
    assert [line["sku"] for line in lines] == skus
    assert lines[-1]["quantity"] == shop.line("B")["quantity"] > 0
