"""Whether orders are out of date: what has changed since their runs were made."""

from typing import Literal

import polars as pl
import sqlalchemy as sa

from app.services import overrides
from app.services.models import registry
from app.services.networks import source_rows
from app.services.orders import storage
from app.services.orders.calls import OrderOptions
from app.services.orders.current import Orders
from app.services.orders.decisions import shares_money
from app.services.orders.lines import HAS_SUPPLIER_RULE, LINKED
from app.services.orders.situation import Situation
from app.services.orders.storage import PlannedOn
from app.store import order_history, purchase_orders, versions
from app.store.series import KEYS

Change = Literal["data", "settings", "receipts", "champion", "overrides", "purchase_orders", "other_runs"]


def state(db: sa.Connection, options: OrderOptions, situation: Situation) -> PlannedOn:
    shaping = situation.overridden
    if len(shaping) and not shares_money(options):
        shaping = shaping.filter(_shapes_others(situation.series, shaping))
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
        "other_runs": _other_runs_bear(db, orders),
    }
    return [name for name, changed in found.items() if changed]


def _tokens(db: sa.Connection) -> dict[str, str]:
    return {name: versions.token(db, name) for name in ("uploads", "settings", "receipts")}


def _shapes_others(lines: pl.DataFrame, overridden: pl.DataFrame) -> pl.Series:
    """Whether each override in force on the lines moves more than one quantity, with no budget."""
    return (overridden["kind"] == "forecast") | lines.select(LINKED).to_series().gather(overridden["line"])


def _other_runs_bear(db: sa.Connection, orders: Orders) -> bool:
    """Lines that belong together came in separate calls, or a call for an earlier date came later."""
    lines = orders.lines
    recalls = pl.any_horizontal(pl.col("order_every_days", "shelf_life_days", "source").is_not_null(), "is_source")
    if order_history.any_backdated(db, orders.day, min(orders.runs)) and lines.select(recalls.any()).item():
        return True
    if len(together := [id for id, run in orders.runs.items() if not shares_money(run)]) < 2:
        return False
    lines = lines.select(*KEYS, "source", "supplier", "run", ruled=HAS_SUPPLIER_RULE)
    lines = lines.filter(pl.col("run").is_in(together))
    if (source := source_rows(lines)) is not None:
        run = lines["run"].to_numpy()
        if (run[source] != run)[source >= 0].any():
            return True
    return bool(lines.filter("ruled").select((pl.col("run").n_unique().over("supplier") > 1).any()).item())


def _overrides_changed(db: sa.Connection, orders: Orders, recorded: dict[int, PlannedOn]) -> bool:
    if overrides.any_withdrawn(db, {id for then in recorded.values() for id in then.overrides}):
        return True
    now = overrides.in_force(db, orders.lines, orders.day)
    used = {(run, id) for run, then in recorded.items() for id in then.overrides}
    now = now.select("id", shapes=_shapes_others(orders.lines, now), run=orders.lines["run"].gather(now["line"]))
    return any(
        run in recorded and (run, id) not in used and (shapes or shares_money(orders.runs[run]))
        for id, shapes, run in now.unique().iter_rows()
    )
