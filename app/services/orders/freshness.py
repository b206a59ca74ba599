"""Whether orders are out of date: what has changed since their runs were made."""

from typing import Literal

import polars as pl
import sqlalchemy as sa

from app.services import overrides
from app.services.models import registry
from app.services.orders import storage
from app.services.orders.calls import OrderOptions
from app.services.orders.current import Orders
from app.services.orders.decisions import shares_money
from app.services.orders.storage import PlannedOn
from app.store import purchase_orders, versions

Change = Literal["data", "settings", "receipts", "champion", "overrides", "purchase_orders"]


def state(db: sa.Connection, options: OrderOptions, overridden: pl.DataFrame) -> PlannedOn:
    shaping = overridden.filter(kind="forecast") if len(overridden) and not shares_money(options) else overridden
    return PlannedOn(**_tokens(db), overrides=sorted(set(shaping["id"])))


def changes(db: sa.Connection, orders: Orders) -> list[Change]:
    runs, now, champion = list(orders.runs.values()), _tokens(db), registry.champion(db)
    recorded = storage.planned_on(db, list(orders.runs))
    states = recorded.values()
    found: dict[Change, bool] = {
        # Settings are part of the data, so a change to both is told as one of settings.
        "data": any(then.uploads != now["uploads"] and then.settings == now["settings"] for then in states),
        "settings": any(then.settings != now["settings"] for then in states),
        "receipts": any(then.receipts != now["receipts"] for then in states),
        "champion": any(champion is None or run.model != champion.id for run in runs),
        "overrides": _overrides_changed(db, orders, recorded),
        "purchase_orders": purchase_orders.earlier_changed(db, orders.day, min(run.created_at for run in runs)),
    }
    return [name for name, changed in found.items() if changed]


def _tokens(db: sa.Connection) -> dict[str, str]:
    return {name: versions.token(db, name) for name in ("uploads", "settings", "receipts")}


def _overrides_changed(db: sa.Connection, orders: Orders, recorded: dict[int, PlannedOn]) -> bool:
    if overrides.any_withdrawn(db, {id for then in recorded.values() for id in then.overrides}):
        return True
    now = overrides.in_force(db, orders.lines, orders.day)
    used = {(run, id) for run, then in recorded.items() for id in then.overrides}
    return any(
        run in recorded and (run, id) not in used and (kind == "forecast" or shares_money(orders.runs[run]))
        for id, kind, run in now.select("id", "kind", run=orders.lines["run"].gather(now["line"])).unique().iter_rows()
    )
