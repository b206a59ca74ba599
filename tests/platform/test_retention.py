from datetime import timedelta

import sqlalchemy as sa

from app.services.admin import retention
from app.store.tables.models import artifacts, models
from app.store.tables.orders import order_runs
from tests.platform import shop


def age(db, table, days, *conditions):
    db.execute(sa.update(table).where(*conditions).values(created_at=sa.func.now() - timedelta(days=days)))


def test_old_models_go_unless_they_serve_stand_by_or_made_a_kept_run(trained, run_jobs, db):
    shop.order(trained, on_hand=1, key="old")
    shop.train(trained)
    run_jobs()
    kept_run = shop.ok(shop.order(trained, on_hand=2))
    for promote in ("always", "always", "always", "never"):
        shop.train(trained, promote=promote)
    run_jobs()
    age(db, models, 181, models.c.id != 6)
    age(db, order_runs, 729)
    age(db, order_runs, 731, order_runs.c.model == 1)

    retention.apply(db)
    db.commit()

    # 1 made only a deleted run, and 3 made none. 2 made a kept run, 4 stands by, 5 serves, and 6 is new.
    assert set(db.scalars(sa.select(artifacts.c.model_id))) == {2, 4, 5, 6}
    assert [run["id"] for run in shop.ok(trained.get("/orders"))["items"]] == [kept_run["id"]]
    assert trained.get(f"/orders/{kept_run['id']}").is_success
    assert shop.ok(trained.post("/models/rollback"))["id"] == 4
    assert shop.count(trained, "/models/history") == 6
