from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from app.core.calendar import Calendar
from app.core.evaluation import backtest, replays
from app.core.evaluation.backtest import Backtest, Experiment
from app.core.evaluation.trials import Training
from app.core.generated import generate
from app.core.model import Recipe
from app.core.panel import Panel
from app.core.planning.problem import Limits
from app.core.planning.simulation import Simulation
from tests.core.cases import weekly_terms

SCENARIOS = ["smoke", "semi_strict", "strict", "rolling"]
PLAN = Experiment(["moving_average"], ["base_stock"], SCENARIOS, windows=2, periods=3)
RECIPE = Recipe("moving_average", "newsvendor")


def run(panel, plan=PLAN):
    keys = [("A", str(row)) for row in range(len(panel))]
    return Backtest(keys, panel, weekly_terms(len(panel), lead=1), Limits(), plan).run()


def steady(rate, series, periods=40):
    sales = np.random.default_rng(0).poisson(rate, (series, periods)).astype(np.float32)
    return Panel(Calendar(), 2800, sales, np.zeros(sales.shape, bool))


@pytest.fixture(scope="module")
def monthly():
    panel = generate(30, 36, calendar=Calendar("month")).panel
    return run(panel, replace(PLAN, policies=["base_stock", "newsvendor"]))


def test_36_months_are_split_into_33_trained_and_3_hidden(monthly):
    report, charts = monthly
    assert dict(report.windows[-1]) == {"first": date(2025, 10, 1), "last": date(2025, 12, 1), "trained_periods": 33}
    assert {line.scenario: (line.periods[0], line.seen) for line in charts[0].lines} == {
        "smoke": (date(2025, 7, 1), [True] * 6),
        "semi_strict": (date(2025, 7, 1), [True] * 3 + [False] * 3),
        "rolling": (date(2025, 7, 1), [False] * 6),
    }


def test_scores_that_include_seen_periods_say_so(monthly):
    labels = {each.scenario: each.includes_seen for each in monthly[0].accuracy}
    assert labels == {"smoke": True, "semi_strict": True, "strict": False, "rolling": False}


def test_the_overfitting_gap_is_the_strict_error_less_the_seen_one(monthly):
    report = monthly[0]
    (check,), strict = report.overfitting, report.accuracy[SCENARIOS.index("strict")]
    assert check.unseen_wape == strict.overall.wape.pooled
    assert check.gap == pytest.approx(check.unseen_wape - check.seen_wape)


def test_breakdowns_and_windows_add_up_to_their_totals(monthly):
    rolling, costs = monthly[0].accuracy[-1], monthly[0].costs
    assert list(rolling.by_horizon) == ["1", "2", "3"] and "promoted" in rolling.by_segment
    assert sum(each.points for each in rolling.by_horizon.values()) == rolling.overall.points
    for recipe in costs.recipes:
        assert sum(recipe.by_window) == pytest.approx(recipe.holding_cost + recipe.shortage_cost)
        assert recipe.saving.amount == pytest.approx(costs.plain_rule.cost - recipe.cost)


def test_fill_rate_rises_with_stock_along_each_curve(monthly):
    for curve in monthly[0].costs.curves:
        fill_rates = [point.fill_rate for point in curve.points]
        assert fill_rates == sorted(fill_rates) and fill_rates[0] < fill_rates[-1]


def test_sales_after_a_cut_off_change_nothing_that_was_trained_or_forecast_at_it():
    panel = steady(5, 8)
    changed = replace(panel, sales=panel.sales * np.where(np.arange(40) >= 32, 9, 1))
    before, after = (
        Training(each, weekly_terms(8), [RECIPE], 0, 32, 8, [32], np.arange(8))() for each in (panel, changed)
    )
    assert before.models[RECIPE].save() == after.models[RECIPE].save()
    assert (before.forecasts["moving_average", 32].mean == after.forecasts["moving_average", 32].mean).all()
    same = [
        (a.mean == b.mean).all()
        for a, b in zip(before.by_origin[RECIPE.forecaster], after.by_origin[RECIPE.forecaster], strict=True)
    ]
    assert same == [True] + [False] * 7


def test_recipes_and_the_textbook_rule_both_order_in_lots():
    panel, terms = steady(5, 4), weekly_terms(4)
    trial = Training(panel, terms, [RECIPE], 0, 20, 20, [], np.arange(4))()
    simulation = Simulation(panel.sales, 20, 52, terms, Limits(min_order=10, pack_size=6))
    by_origin = [(trial.models[RECIPE].order, forecast) for forecast in trial.by_origin[RECIPE.forecaster]]
    for played in (replays.play(simulation, by_origin), simulation.play_rule(simulation.tuned_rule())):
        assert {0, 12} <= set(played.ordered.ravel()) <= {0, 12, 18, 24}


def test_stockouts_do_not_make_a_true_forecast_look_high():
    panel = steady(10, 200)
    capped = replace(panel, sales=np.minimum(panel.sales, 11), stockout=panel.sales >= 11)
    capped.sales[0, -1], capped.stockout[0, -1] = 0, True
    report, _ = run(capped, replace(PLAN, scenarios=["rolling"]))
    assert (report.stockouts_estimated, report.stockouts_left_out) == (capped.stockout[:, -6:].sum() - 1, 1)
    assert abs(report.accuracy[0].overall.bias.pooled) < 0.03  # against sales alone it would be 0.09


def test_an_item_that_never_sold_leaves_every_pooled_score_finite():
    panel = steady(5, 3)
    panel.sales[0] = 0
    overall = run(panel)[0].accuracy[-1].overall
    assert all(score["pooled"] is not None for score in overall.model_dump(exclude={"series", "points"}).values())
    assert overall.wape.left_out == 1


def test_a_large_catalogue_is_replayed_on_a_sample_and_charted_where_it_matters(monkeypatch):
    monkeypatch.setattr(backtest, "MAX_REPLAYED", 4)
    monkeypatch.setattr(backtest, "MAX_CHARTS", 1)
    panel = steady(20, 10)
    panel.sales[3] *= 2
    panel.sales[7, -6:] = 0
    report, charts = run(panel, replace(PLAN, windows=1, periods=6))
    assert (report.series, report.costs.series) == (10, 4)
    assert [(suspect.sku, suspect.fault) for suspect in report.suspicious[0].series] == [("7", "lasting_bias")]
    assert [chart.sku for chart in charts] == ["3", "7"]


def test_the_coverage_of_totals_is_reported_for_every_span_that_was_hidden():
    report, _ = run(steady(30, 300, 60), replace(PLAN, scenarios=["rolling"], periods=4))

    assert [(row.periods, row.forecasts) for row in report.totals] == [(1, 600), (4, 600), (8, 300)]
    for row in report.totals:
        assert row.coverage == pytest.approx({"0.9": 0.9, "0.95": 0.95, "0.99": 0.99, "0.999": 0.999}, abs=0.05)
        assert row.no_demand_actual == row.no_demand_forecast == 0


def test_the_textbook_rule_is_tuned_to_the_costs_on_earlier_periods_alone():
    sales = steady(30, 40, 80).sales
    lean, rich = (Simulation(sales, 20, 52, weekly_terms(40, shortage=cost)).tuned_rule() for cost in (0.2, 40))
    assert lean.z <= 0 and 2 <= rich.z <= 3

    later = np.where(np.arange(40) >= 34, 9, 1)
    reports = (run(replace(steady(30, 20), sales=sales[:20, :40] * factor))[0] for factor in (1, later))
    assert len({report.costs.rule for report in reports}) == 1
