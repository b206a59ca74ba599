"""Tabled levels against their slow, obvious twin: the planner itself, asked on every order day and path."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import DELAY_LEVELS, Stock, Terms
from app.core.planning.allocation import Budget
from app.core.planning.forward import play, ranges
from app.core.planning.forward.demand import SharedError
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.problem import Limits, PlanningProblem
from app.core.planning.supplier_calendar import SupplierCalendar

MONDAY = date(2026, 3, 30)
RATES = np.array([0.3, 1.0, 3.0, 8.0, 20.0, 50.0])
NO_DAYS = np.zeros(0, "datetime64[D]")


def business(terms=None, limits=None, budget=None, source=None, closed=None, cycle=7, season=0.3):
    """Six items of one supplier under the objective of money, with a season and the stock to start on."""
    n, calendar = len(RATES), Calendar()
    rates = RATES if source is None else RATES * np.greater_equal(source, 0)
    mean = rates[:, None] * (1 + season * np.sin(np.arange(45) / 4))
    ordinary = np.column_stack([rates, rates + 0.1 * rates**2])
    forecast = Forecast(int(calendar.number(MONDAY)), mean, mean + 0.1 * mean**2, np.ones(n), 0.15, ordinary=ordinary)
    money = {"holding": 0.005, "shortage": 0.6, "write_off": 1, "write_off_after": 52, "unit_cost": 1}
    terms = Terms(**{"lead": np.full(n, 2.0), "cycle": cycle / 7, "service_level": np.nan} | money | (terms or {}))
    stock = Stock.with_pipeline(np.ceil((terms.lead + terms.cycle + 1) * RATES), np.ceil(RATES)[:, None] * [0, 1, 1])
    source = None if source is None else np.array(source)
    now = PlanningProblem(forecast, stock, terms, Limits(**limits or {}), 0.0, budget, source)
    spans = [np.datetime64(MONDAY) + np.array([each]) for each in closed] if closed else [NO_DAYS] * 2
    supplier, none = np.zeros(n, np.int64), np.zeros(n)
    open_days = SupplierCalendar(supplier, np.ones((1, 7), bool), np.zeros(len(spans[0]), np.int64), *spans)
    return ForwardProblem(
        now, MONDAY, 182, none, none, supplier, open_days, open_days.next_order(MONDAY, 7), none + cycle
    )


def one_supplier(minimum=0.0, order_cost=0.0):
    return Budget(np.ones(6), np.zeros(6, np.int64), np.array([minimum]), order_cost=np.array([order_cost]))


def totals(forward, tabled, paths=24):
    prices = ranges.prices(np.ones(6), np.ones(6), np.full(6, True))
    played = play.play(Newsvendor().order, SharedError(0.0005, 0.0), play.Method(paths, tabled), (forward, prices, 0))
    return played.mean[..., -1].sum(axis=0, dtype=float)


KINDS = {
    "plain": {},
    "monthly, and late": {"cycle": 28, "terms": {"lead": np.full(6, 6.0), "delays": (6 * DELAY_LEVELS - 3).clip(0)}},
    "two costs": {"terms": {"holding": 0.2, "shortage": 1, "write_off": 0}},
    "a service level": {"terms": {"service_level": 0.9, "write_off": 0}},
    "backorders": {"terms": {"backorders": True, "shortage": 0.15}},
    "lots": {"limits": {"pack_size": np.full(6, 6.0), "min_order": np.ceil(6 * RATES)}},
    "stock limits": {"limits": {"min_stock": np.ceil(RATES), "max_stock": np.ceil(4 * RATES)}},
    "an end": {"limits": {"ends_in": np.full(6, 16.0)}},
    "a closure": {"closed": (70, 97)},
    "a shelf life": {"terms": {"shelf_life": 2, "waste": 1, "write_off": 0, "lead": np.ones(6)}},
    "a minimum value": {"budget": one_supplier(minimum=300)},
    "an order cost": {"budget": one_supplier(order_cost=6)},
    "a chain": {"source": [-1, 0, 0, 0, 0, 0]},
}


@pytest.mark.parametrize("kind", KINDS)
def test_tabled_levels_buy_hold_and_lose_what_the_planner_itself_does(kind):
    forward = business(**KINDS[kind])
    if kind == "a chain":  # One store has far more than it needs, which is of no use to the others.
        stock = replace(forward.now.stock, on_hand=forward.now.stock.on_hand * [1, 1, 1, 1, 20, 1])
        forward = replace(forward, now=replace(forward.now, stock=stock))
    if kind == "an end":
        forecast = forward.now.forecast.between(np.zeros(6), forward.limit("ends_in"))
        forward = replace(forward, now=replace(forward.now, forecast=forecast))
    tabled, asked = totals(forward, tabled=True), totals(forward, tabled=False)
    assert tabled[ranges.ORDERED] == pytest.approx(asked[ranges.ORDERED], rel=0.05)
    assert tabled[ranges.LEFT] == pytest.approx(asked[ranges.LEFT], rel=0.15 if forward.now.budget else 0.06)
    for flow in (ranges.LOST, ranges.EXPIRED):
        assert tabled[flow] == pytest.approx(asked[flow], abs=0.03 * asked[ranges.ORDERED])


def test_tabled_levels_waste_what_the_planner_itself_does_of_goods_that_sell_by_weekday():
    calendar, life = Calendar("day"), np.array([5.0, 4, 3, 4, 3, 4])
    mean = RATES[:, None] * np.tile([0.7, 0.7, 0.7, 0.9, 1.3, 1.9, 0.8], 12)
    forecast = Forecast(int(calendar.number(MONDAY)), mean, mean + 0.15 * mean**2, np.ones(6), 0.1, calendar=calendar)
    terms = {"holding": 0.001, "shelf_life": life, "waste": 1, "write_off": 0}
    weekly = business(terms=terms, cycle=1)
    now = replace(weekly.now, forecast=forecast, terms=replace(weekly.now.terms, cycle=np.ones(6)))
    forward = replace(weekly, now=now, days=56, next_order=weekly.open_days.next_order(MONDAY, 1))
    tabled, asked = totals(forward, tabled=True), totals(forward, tabled=False)
    assert tabled[ranges.ORDERED] == pytest.approx(asked[ranges.ORDERED], rel=0.03)
    assert tabled[ranges.EXPIRED] == pytest.approx(asked[ranges.EXPIRED], rel=0.15)
