"""What other settings would do to fill rate and stock value, by replaying the recent past under both."""

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Ints
from app.core.evaluation.accuracy import estimated_demand
from app.core.evaluation.costs import costs
from app.core.inventory.simulator import in_whole_periods
from app.core.inventory.timeline import horizon_needed
from app.core.planning.network import tree
from app.core.planning.simulation import Simulation, sampled
from app.errors import Conflict
from app.services import history, preferences
from app.services.forecasts.stored import require_history
from app.services.ingest import items
from app.services.models import registry
from app.services.networks import source_rows
from app.services.preferences import Preferences
from app.services.terms import budget_of, replayed_terms
from app.store import versions
from app.store.series import KEYS

_SERIES = 300
_PERIODS = {"day": 42, "week": 26, "month": 6}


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
        whole = items.terms(frozen, items.with_centres(frozen, past.keys))
        rows = _sample(len(past), source_rows(whole))
        lines = [items.terms_under(frozen, whole[rows][KEYS], each) for each in (old, new)]
        both = [replayed_terms(frozen, each, past) for each in lines]

    source, budget = source_rows(lines[0]), sampled(budget_of(whole), rows)
    panel, year = past.take(rows[rows < len(past)]), old.calendar.per_year
    start, scale = max(panel.periods - _PERIODS[old.period], panel.periods // 2, 1), len(past) / len(panel)
    horizon = max(
        horizon_needed(tree.echelon_terms(in_whole_periods(terms), source), old.calendar) for terms, _ in both
    )
    forecasts = [model.forecast(panel.cut(t), horizon) for t in range(start, panel.periods)]
    demand, outcomes = estimated_demand(panel, model.forecaster), []
    for terms, limits in both:
        simulation = Simulation(demand, start, year, in_whole_periods(terms), limits, forecasts, source, budget)
        played = costs(simulation.play(model.order))
        value = played.stock_value and round(played.stock_value * scale, 2)
        outcomes.append(
            Outcome(fill_rate=played.fill_rate, average_stock=played.average_stock * scale, stock_value=value)
        )
    return SettingsPreview(series=len(panel), periods=len(forecasts), now=outcomes[0], changed=outcomes[1])


def _sample(series: int, source: Ints | None) -> Ints:
    """About _SERIES of the first `series` rows, in order, with the rest of their chains."""
    size = 1 if source is None else series / len(np.unique(tree.family(source)))
    return tree.whole_families(
        source, np.sort(np.random.default_rng(0).permutation(series)[: int(_SERIES / size) or 1])
    )
