from datetime import date

import numpy as np
import polars as pl
import pytest

from app.core.calendar import Calendar
from app.core.evaluation.segments import demand_classes
from app.core.generated import generate


@pytest.fixture(scope="module")
def chain():
    return generate(2000)


def test_a_seed_fixes_the_sales():
    assert generate(50, seed=1).sales().equals(generate(50, seed=1).sales())
    assert not generate(50, seed=1).sales().equals(generate(50, seed=2).sales())


@pytest.mark.parametrize("series", [1, 7, 599, 5000])
def test_any_number_of_distinct_series_comes_in_the_order_of_their_keys(series):
    keys = generate(series, 2).items.select("location", "sku")
    assert len(keys) == series
    assert keys.equals(keys.unique().sort("location", "sku"))


@pytest.mark.parametrize(("period", "last"), [("week", date(2026, 3, 9)), ("month", date(2026, 2, 1))])
def test_history_ends_with_the_last_complete_period_and_plans_follow_it(period, last):
    chain = generate(50, 30, today=date(2026, 3, 18), calendar=Calendar(period))
    assert chain.sales()["date"].max() == last < chain.promotions()["date"].min()
    assert chain.sales(-1)["date"].unique().to_list() == [last]


def test_sales_fall_short_of_demand_only_where_stock_ran_out(chain):
    lost = np.nan_to_num(chain.demand - chain.panel.sales)
    assert (lost >= 0).all()
    assert not lost[~chain.panel.stockout].any()
    assert 0.01 < lost.sum() / chain.demand.sum() < 0.1


def test_every_class_of_demand_and_late_launches_occur(chain):
    assert all(members.mean() > 0.02 for members in demand_classes(chain.panel.sales).values())
    assert 0.05 < np.isnan(chain.panel.sales[:, 0]).mean() < 0.25


def test_categories_peak_in_their_seasons(chain):
    sales = chain.sales().join(chain.items, on=["location", "sku"])
    monthly = sales.group_by("category", month=pl.col("date").dt.month()).agg(pl.col("quantity").mean())
    peaks = dict(monthly.group_by("category").agg(pl.col("month").get(pl.col("quantity").arg_max())).rows())
    assert peaks["Toys"] == 12
    assert peaks["Garden"] in (5, 6)


def test_promotions_lower_the_price_and_raise_sales(chain):
    relative = pl.col("price", "quantity") / pl.col("price", "quantity").mean().over("location", "sku")
    promoted = chain.sales().with_columns(relative).filter("promo").drop_nans()
    assert promoted["price"].mean() < 0.9
    assert promoted["quantity"].mean() > 1.3


def test_days_follow_weekdays_closed_sundays_holidays_and_the_event():
    chain = generate(400, 400, calendar=Calendar("day"))
    daily = chain.sales().group_by("date").agg(pl.col("quantity").mean()).with_columns(day=pl.col("date").dt.weekday())
    usual, sold = dict(daily.group_by("day").agg(pl.median("quantity")).rows()), dict(daily.drop("day").rows())
    assert usual[6] > 1.5 * usual[2]
    assert sold[date(2025, 7, 4)] < 0.8 * usual[5]
    assert sold[chain.events["date"][-2]] > 1.4 * usual[5]
    assert chain.events["date"][-1] > daily["date"].max()
    sundays = chain.sales().filter(pl.col("date").dt.weekday() == 7).group_by("location").agg(pl.sum("quantity"))
    assert sundays.filter(quantity=0)["location"].to_list() == ["Demo store 2"]
