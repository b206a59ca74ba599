"""What other settings would do to fill rate and stock value, by replaying the recent past under both."""

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.evaluation.accuracy import estimated_demand
from app.core.evaluation.costs import costs
from app.core.inventory.simulator import in_whole_periods
from app.core.inventory.timeline import horizon_needed
from app.core.planning.simulation import Simulation
from app.errors import Conflict
from app.services import history, preferences
from app.services.forecasts.stored import require_history
from app.services.ingest import items
from app.services.models import registry
from app.services.preferences import Preferences
from app.services.terms import replayed_terms
from app.store import versions

_SERIES = 300


class Outcome(BaseModel):
    fill_rate: float | None = Field(description="The share of demand that was met. Null where there was none.")
    average_stock: float = Field(description="Units left at the end of a period, scaled up to all series.")
    stock_value: float | None = Field(description="Those units at their unit cost. Null if none has one.")


class SettingsPreview(BaseModel):
    series: int = Field(description="How many were replayed: a random sample of a large catalogue.")
    periods: int
    now: Outcome
    changed: Outcome


def of(db: sa.Connection, changes: Preferences) -> SettingsPreview:
    with versions.snapshot(db) as frozen:
        old, past = preferences.load(frozen), history.load(frozen)
        new, model = old.changed(changes), registry.serving(frozen).model
        if new.calendar != old.calendar:
            raise Conflict("A new calendar needs a new model, so it has no preview.", "Change it on its own.")
        require_history(past)
        rows = np.sort(np.random.default_rng(0).permutation(len(past))[:_SERIES])
        both = [replayed_terms(frozen, items.terms_under(frozen, past.keys[rows], each), past) for each in (old, new)]

    panel, year = past.take(rows), old.calendar.per_year
    start, scale = max(panel.periods - year // 2, panel.periods // 2, 1), len(past) / len(rows)
    horizon = max(horizon_needed(in_whole_periods(terms), old.calendar) for terms, _ in both)
    forecasts = [model.forecast(panel.cut(t), horizon) for t in range(start, panel.periods)]
    demand, outcomes = estimated_demand(panel, model.forecaster), []
    for terms, limits in both:
        played = costs(Simulation(demand, start, year, in_whole_periods(terms), limits, forecasts).play(model.order))
        value = played.stock_value and round(played.stock_value * scale, 2)
        outcomes.append(
            Outcome(fill_rate=played.fill_rate, average_stock=played.average_stock * scale, stock_value=value)
        )
    return SettingsPreview(series=len(rows), periods=len(forecasts), now=outcomes[0], changed=outcomes[1])
