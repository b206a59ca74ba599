import hashlib
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.core.artifact import Saved, pack
from app.services.models import registry
from app.services.models.cards import ModelCard
from app.store.tables.models import artifacts, models
from tests.processes import Service, until


def damage(db, model):
    db.execute(sa.update(artifacts).filter_by(model_id=model, part="policy").values(content=b"rot"))
    db.commit()


def test_each_artifact_downloads_as_the_zip_that_its_checksum_names(shop):
    model = shop.get(f"/models/{shop.train()['model']}")
    assert [each["part"] for each in model["artifacts"]] == ["forecaster", "policy"]
    for artifact in model["artifacts"]:
        content = shop.http.get(f"/models/{model['id']}/artifacts/{artifact['part']}").content
        assert (hashlib.sha256(content).hexdigest(), len(content)) == (artifact["sha256"], artifact["size"])
        assert "manifest.json" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def test_each_rollback_goes_one_champion_further_back_and_all_is_on_record(shop):
    first, second, third = (shop.train(promote="always")["model"] for _ in range(3))
    assert [shop.http.post("/models/rollback").json()["id"] for _ in range(2)] == [second, first]
    assert shop.http.post("/models/rollback").status_code == 409
    for _ in range(2):
        assert shop.http.post(f"/models/{third}/promote").json()["champion"]
    changes = shop.get("/models/history")["items"][::-1]
    assert [(each["action"], each["previous"], each["model"]) for each in changes] == [
        ("promote", None, first),
        ("promote", first, second),
        ("promote", second, third),
        ("rollback", third, second),
        ("rollback", second, first),
        ("promote", first, third),
    ]
    assert {each["asked_by"] for each in changes} == {"admin"}


def test_a_rollback_passes_over_a_model_that_retention_removed(shop, db):
    first, second, third = (shop.train(promote="always")["model"] for _ in range(3))
    assert registry.in_reserve(db) == [third, second]
    db.execute(sa.delete(models).filter_by(id=second))
    db.commit()
    assert shop.http.post("/models/rollback").json()["id"] == first


def test_of_two_racing_promotions_the_second_waits_and_follows_the_first(shop, db, engine):
    first, second = (shop.train(promote="never")["model"] for _ in range(2))
    waiting = sa.text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    registry.promote(db, first, "one")
    with ThreadPoolExecutor(1) as pool:
        racing = pool.submit(shop.http.post, f"/models/{second}/promote")
        until(lambda: db.scalar(waiting))
        db.commit()
        assert racing.result().status_code == 200
    assert [(each["previous"], each["model"]) for each in shop.get("/models/history")["items"]] == [
        (first, second),
        (None, first),
    ]


def test_a_damaged_artifact_is_named_and_never_promoted_or_downloaded(shop, db):
    champion, damaged = shop.train()["model"], shop.train(promote="never")["model"]
    damage(db, damaged)
    for reply in (shop.http.post(f"/models/{damaged}/promote"), shop.http.get(f"/models/{damaged}/artifacts/policy")):
        assert reply.status_code == 409 and "policy artifact does not match its checksum" in reply.json()["detail"]
    assert shop.champion() == champion


def test_training_replaces_a_damaged_champion(shop, db):
    damage(db, shop.train()["model"])
    registry._load.cache_clear()
    with pytest.raises(registry.DamagedArtifact):
        registry.serving(db)
    assert "damaged" in shop.train(policy="base_stock")["reason"]


@pytest.mark.parametrize("content", [b"not a zip", pack(Saved())], ids=["no zip", "no values"])
def test_an_artifact_that_matches_its_checksum_but_does_not_load_is_damaged_too(shop, db, content):
    record = registry.get(db, shop.train()["model"])
    contents = {"forecaster": content, "policy": content}
    card = ModelCard(
        **record.model_dump(include=set(ModelCard.model_fields)) | {"artifacts": registry.describe(contents)}
    )
    registry._change(db, "promote", registry.add(db, card, contents), "admin", "Restored.", [])
    db.commit()
    reply = shop.http.get("/forecast")
    assert (reply.status_code, reply.json()["title"]) == (409, "Damaged artifact")
    assert "damaged" in shop.train()["reason"]


def test_a_change_of_calendar_leaves_no_model_to_serve_or_bring_back(empty_shop, db):
    rows = [
        {"sku": "0", "date": f"2024-{month:02}-{day:02}", "quantity": 1} for month in (1, 2) for day in range(1, 29)
    ]
    empty_shop.http.post("/sales", json={"rows": rows}).raise_for_status()
    weekly = empty_shop.train()["model"]
    empty_shop.http.patch("/settings", json={"period": "month"}).raise_for_status()
    with pytest.raises(registry.NoChampion, match="POST /train"):
        registry.serving(db)
    assert empty_shop.http.post(f"/models/{weekly}/promote").status_code == 409
    assert empty_shop.http.post("/models/rollback").status_code == 409
    assert empty_shop.get("/models/history")["items"][0]["action"] == "retire"


def test_an_unknown_model_is_404(admin):
    assert admin.get("/models/9").status_code == admin.post("/models/9/promote").status_code == 404


def test_a_new_process_gives_the_same_forecasts_and_orders(shop, database_url):
    shop.train()
    stock = [{"sku": str(row), "on_hand": row, "in_transit": [5, 9]} for row in range(6)]
    calls = {
        "/forecast": {"quantiles": [0.1, 0.9]},
        "/orders": {"order_date": "2024-06-17", "items": stock, "dry_run": True},
    }

    def answers(http):
        return [http.post(path, json=body).raise_for_status().json()["lines"] for path, body in calls.items()]

    with Service(database_url=database_url) as service:
        assert answers(service.ready().http) == answers(shop.http)
