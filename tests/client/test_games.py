"""The games' own accounts, on which every published cost rests."""

import numpy as np
import pandas as pd
import pytest

from app.core.generated import generate
from benchmarks.games import businesses, competition, sources
from benchmarks.games.__main__ import result_of
from benchmarks.games.businesses import Business
from benchmarks.games.history import History, read
from benchmarks.games.stock import Stock, play
from benchmarks.service import Refused


def history_of(demand, days=1, **terms):
    demand = np.array(demand, float)
    items = pd.DataFrame({"location": list("AB")[: len(demand)], "sku": "bread", **terms})
    return History(items, pd.date_range("2024-01-01", periods=demand.shape[1], freq=f"{days}D"), demand, demand >= 0)


def stock_of(history):
    n, periods = history.demand.shape
    return Stock(Business(history, 0, periods, np.zeros((n, periods), int), np.zeros(n)))


def test_the_oldest_sell_first_and_what_expires_loses_its_cost():
    stock = stock_of(history_of([[1, 2, 9, 1]], unit_cost=2.0, selling_price=5.0, shelf_life_days=2))

    def five_a_day_for_two_days(t, stock):
        if t == 2:
            assert stock.item(0, t)["batches"] == [{"quantity": 5, "expiry_date": "2024-01-03"}]
        return np.array([5 * (t < 2)])

    money = play(stock, five_a_day_for_two_days, 0, 4).iloc[0]
    assert (money.waste, money.lost_margin) == (2 * 2.0, (4 + 1) * 3.0)
    assert money.holding == pytest.approx((4 + 5) * 2.0 * businesses.CARRYING / 365)


def test_a_transfer_of_more_than_the_centre_has_ends_the_game():
    stock = stock_of(history_of([[0, 0], [0, 0]], source=[None, "A"], lead_time_days=[0, 1]))
    stock.step(0, np.array([5, 3]))
    assert stock.on_hand.tolist() == [2, 0]
    with pytest.raises(Refused):
        stock.step(1, np.array([0, 3]))


def test_the_competition_counts_costs_from_the_first_delivery():
    cost, _ = competition.play(history_of([[9, 9, 1, 9]], 7), lambda t, stock: np.array([3]), 0, 4, np.zeros((3, 1)))
    assert cost == 0.2 * 2 + 4


@pytest.fixture
def folder(tmp_path):
    sales = generate(6, 48).sales().to_pandas()
    sales.astype({"promo": int}).to_csv(tmp_path / "sales.csv.gz", index=False)
    return tmp_path


def test_a_seed_fixes_a_business_and_its_rival(folder):
    first, again, other = (result_of(["wholesale", str(folder), "--rule", "--seed", seed]) for seed in "001")
    assert first == again != other


def test_a_real_service_is_scored_against_the_rival(folder):
    result = result_of(["replay", str(folder), "--train", '{"forecaster": "moving_average", "policy": "base_stock"}'])
    assert result["ratio"] == round(result["cost"] / result["best_rule_in_hindsight"], 3)
    assert 0.5 < result["ratio"] < 3


def test_a_converted_data_set_is_one_that_the_games_read(tmp_path):
    days = pd.DataFrame({"dt": ["2024-04-05", "2024-04-06"], "sale_amount": [0.3, 1.2], "holiday_flag": 1})
    rows = pd.concat([days.assign(store_id=store) for store in (29, 30)])
    rows = rows.assign(product_id=4, discount=0.9, activity_flag=0, first_category_id=1, second_category_id=2)
    rows.to_parquet(tmp_path / "train.parquet")
    for name, table in sources.fresh(tmp_path / "train.parquet").items():
        table.to_csv(tmp_path / name, index=False)
    history = read(tmp_path)
    assert (history.keys, history.demand.tolist()) == ([("30", "4")], [[3, 12]])
    assert pd.read_csv(tmp_path / "events.csv")["date"].tolist() == ["2024-04-05"]
