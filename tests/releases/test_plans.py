"""Plans and stock health of what earlier releases stored."""

import pytest

from app.store import backup
from tests.processes import ADMIN_KEY
from tests.releases.record import FOLDER
from tests.releases.test_releases import engine  # noqa: F401


def test_a_run_of_the_first_release_has_a_plan_and_stock_health(engine, client_for):  # noqa: F811
    with engine.begin() as db, (FOLDER / "0.1.0" / "backup.zip").open("rb") as file:
        backup.restore(db, file)
    http = client_for(ADMIN_KEY)
    lines = http.get("/orders/1").json()["lines"]
    plan, health = (http.get(f"/orders/1/{part}").raise_for_status().json() for part in ("plan?days=7", "health"))
    assert plan["purchases"][0] == pytest.approx(sum(line["value"] or 0 for line in lines), abs=0.02)
    assert health["lines"] == len(lines)
    assert http.get("/orders/1/health/trend").json()["stock_value"][-1] == pytest.approx(
        health["stock_value"], abs=0.02
    )
