import numpy as np
import pytest

from app.core.training.trainer import Trainer
from app.services import jobs
from app.services.models import registry, training
from app.services.models.cards import TrainRequest


def test_training_is_a_job_that_records_how_its_model_was_made(shop):
    result = shop.train(seed=7)
    model = shop.get(f"/models/{result['model']}")
    assert result["promoted"] and model["champion"]
    expected = {"forecaster": "moving_average", "cutoff": "2024-06-17", "seed": 7, "horizon": 13, "asked_by": "admin"}
    assert expected.items() <= model.items()
    assert model["libraries"]["numpy"] == np.__version__
    backtest = model["backtest"]
    assert backtest["plain_rule"]["saving"]["amount"] == pytest.approx(
        backtest["plain_rule"]["cost"] - backtest["model"]["cost"], abs=1e-3
    )


def test_progress_only_moves_forward(shop, db):
    shop.train(policy="base_stock")
    shares = []
    job = training.start(db, TrainRequest(forecaster="moving_average", policy="newsvendor"), "admin")
    training.run(db, job, lambda share, message: shares.append(share))
    assert shares == sorted(shares) and len(set(shares)) > 3 and shares[-1] < 1


def test_the_same_seed_and_data_give_the_same_artifacts(shop):
    first, second = (shop.get(f"/models/{shop.train()['model']}") for _ in range(2))
    assert first["artifacts"] == second["artifacts"]


@pytest.mark.parametrize("sales", [[[3]], [[0]], [[0, 0, 0, 0], [0, 0, 3, 0]], [[0] * 30]], ids=str)
def test_the_default_recipe_trains_on_any_history_however_small(empty_shop, sales):
    empty_shop.sell(sales)
    assert empty_shop.finish("/train", None)["promoted"]
    assert empty_shop.finish("/train", {})["promoted"]


def test_training_succeeds_before_the_first_period_is_complete(empty_shop):
    rows = [{"sku": "0", "date": "2023-12-27", "quantity": 2}]
    empty_shop.http.post("/sales", params={"grain": "day"}, json={"rows": rows}).raise_for_status()
    assert empty_shop.finish("/train", {})["promoted"]


def test_with_no_sales_the_reply_says_to_upload_some(admin):
    reply = admin.post("/train", json={})
    assert reply.status_code == 409 and "POST /sales" in reply.json()["remedy"]


@pytest.mark.parametrize(
    "body", [{"forecaster": "arima"}, {"horizon": 0}, {"horizon": 999}, {"seed": -1}, {"polcy": 1}]
)
def test_a_bad_request_names_its_field_and_queues_nothing(shop, body):
    reply = shop.http.post("/train", json=body)
    assert reply.status_code == 422 and reply.json()["field"] in body
    assert shop.get("/jobs")["total"] == 0


def test_always_and_never_overrule_the_comparison(shop):
    assert not shop.train(promote="never")["promoted"] and shop.champion() is None
    assert shop.train(promote="always")["model"] == shop.champion()


def test_the_same_recipe_on_newer_data_is_promoted(shop):
    old = shop.train()["model"]
    shop.sell_about(10, 2)
    new = shop.get(f"/models/{shop.train()['model']}")
    assert new["champion"] and new["verdict"]["champion"] == old and new["backtest"]["champion"] is None


def test_a_named_recipe_is_compared_with_a_champion_that_auto_made(shop):
    shop.finish("/train", {})
    assert shop.get(f"/models/{shop.train(policy='base_stock')['model']}")["backtest"]["champion"]["cost"] > 0


@pytest.fixture
def shop_where_base_stock_overstocks(empty_shop):
    """Long lead times and lost sales are what base-stock handles worst."""
    empty_shop.http.patch("/settings", json={"lead_time_days": 56, "holding_cost": 1, "shortage_cost": 2})
    empty_shop.sell_about(10, 104, series=40)
    return empty_shop


def test_a_dearer_recipe_is_stored_with_its_verdict_but_does_not_serve(shop_where_base_stock_overstocks):
    shop = shop_where_base_stock_overstocks
    champion, result = shop.train()["model"], shop.train(policy="base_stock")
    assert not result["promoted"] and shop.champion() == champion
    model = shop.get(f"/models/{result['model']}")
    assert "more than the champion's recipe" in model["verdict"]["reason"]
    assert model["backtest"]["champion"]["saving"]["high"] < 0


def test_a_champion_promoted_during_training_is_the_one_to_beat(shop_where_base_stock_overstocks, engine, monkeypatch):
    shop, lock = shop_where_base_stock_overstocks, registry.lock_champion
    better = shop.train(promote="never")["model"]

    def promote_first(db):
        monkeypatch.undo()
        with engine.begin() as other:
            registry.promote(other, better, "someone")
        return lock(db)

    monkeypatch.setattr(registry, "lock_champion", promote_first)
    assert not shop.train(policy="base_stock")["promoted"] and shop.champion() == better


def test_a_cancelled_training_leaves_no_model(shop, engine, monkeypatch):
    job, choice = shop.http.post("/train", json={"forecaster": "moving_average"}).json(), Trainer.choice

    def cancel_at_the_last_moment(study, recipe):
        with engine.begin() as db:
            jobs.cancel(db, job["id"])
        return choice(study, recipe)

    monkeypatch.setattr(Trainer, "choice", cancel_at_the_last_moment)
    shop.run_jobs()
    assert shop.get("/models")["total"] == shop.get("/models/history")["total"] == 0
