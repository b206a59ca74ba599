"""The training job: fit a recipe on all the history, test it on held-out periods, store it, and perhaps promote it."""

import platform
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.core.arrays import Ints
from app.core.evaluation import challenger
from app.core.evaluation.challenger import HeldOut, Verdict
from app.core.inventory.state import Terms
from app.core.model import Recipe
from app.core.panel import Panel, PanelSource
from app.core.planning.allocation import Budget
from app.core.planning.problem import Limits
from app.core.training.trainer import Trainer
from app.errors import Conflict
from app.services import compute, history, jobs, networks, preferences
from app.services.ingest import items
from app.services.jobs import Job, Progress
from app.services.models import registry
from app.services.models.cards import ModelCard, ModelRecord, TrainRequest
from app.services.terms import budget_of, replayed_terms
from app.store import versions

_LIBRARIES = ("restock", "numpy", "scipy", "numba", "lightgbm", "statsforecast", "torch", "safetensors")
_TRAINER_SHARE = 0.85  # of the job's progress


class NoSales(Conflict):
    title = "No sales are stored"


def start(db: sa.Connection, request: TrainRequest, asked_by: str) -> Job:
    _first_day(db)  # so that the caller hears now if there are no sales
    return jobs.submit(db, "train", request.model_dump(), asked_by)


def run(db: sa.Connection, job: Job, progress: Progress) -> dict[str, Any]:
    request = TrainRequest.model_validate(job.params)
    progress(0, "Loading the history")
    with versions.snapshot(db) as frozen:
        panel, terms, limits, source, budget = _material(frozen)
    horizon, done = request.horizon or panel.calendar.default_horizon, 0.0

    def advance(share: float, what: str) -> None:
        """The trainer starts its count again for each recipe that it is asked about."""
        nonlocal done
        done = max(done, share * _TRAINER_SHARE)
        progress(done, what)

    trainer = Trainer(panel, terms, horizon, request.seed, compute.runner(), advance, limits, source, budget)
    recipe = Recipe(request.forecaster, request.policy)
    model = trainer.model(recipe)
    advance(1, "Comparing costs on held-out periods")
    backtest, ruling = _judge(db, trainer, panel, request)
    contents = model.save()
    card = ModelCard(
        **vars(model.recipe),
        serves=" + ".join(model.forecaster.weights) if model.forecaster.fell_back else model.recipe.forecaster,
        request=job.params,
        job=job.id,
        asked_by=job.requested_by,
        calendar=panel.calendar,
        cutoff=panel.calendar.first_day(panel.first + panel.periods),
        series=len(panel),
        periods=panel.periods,
        horizon=horizon,
        seed=request.seed,
        libraries={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        artifacts=registry.describe(contents),
        choice=trainer.choice(recipe),
        backtest=backtest,
        verdict=ruling,
    )
    model_id = registry.add(db, card, contents)
    if ruling.promoted:
        registry.promote(db, model_id, job.requested_by, ruling.reason)
    return {"model": model_id, "promoted": ruling.promoted, "reason": ruling.reason}


def _first_day(db: sa.Connection) -> date:
    summary = history.summary(db)
    if not summary.series or summary.first is None:
        raise NoSales("There is no history to train on.", "Upload sales first (POST /sales).")
    return summary.first


def _material(db: sa.Connection) -> tuple[PanelSource, Terms, Limits, Ints | None, Budget | None]:
    """Until a period is complete there is no history. One unknown period stands in, and gives a moving average."""
    panel = history.load(db)
    if len(panel) and panel.periods:
        rows = items.terms(db, items.with_centres(db, panel.keys))
        return panel, *replayed_terms(db, rows, panel), networks.source_rows(rows), budget_of(rows)
    first = int(panel.calendar.number(_first_day(db))) - 1
    unknown = Panel(panel.calendar, first, np.full((1, 1), np.nan, np.float32), np.zeros((1, 1), bool))
    return unknown, Terms.uniform(1, lead=0, holding=1, shortage=1), Limits(), None, None


def _judge(
    db: sa.Connection, trainer: Trainer, panel: PanelSource, request: TrainRequest
) -> tuple[HeldOut | None, Verdict]:
    """Ends holding the champion's lock. The slow comparison is made without it, and again if the champion changed."""
    recipe = Recipe(request.forecaster, request.policy)
    own = (trainer.held_out(recipe), trainer.held_out(None)) if trainer.held_out_periods else None

    def compare(rival: Recipe | None) -> HeldOut | None:
        return challenger.compare(*own, trainer.held_out(rival) if rival else None) if own else None

    rival = _rival(registry.champion(db), request)
    backtest = compare(rival)
    champion = registry.lock_champion(db)
    if (current := _rival(champion, request)) != rival:
        backtest = compare(current)
    promoted, reason = _rule(db, panel, request, champion, backtest)
    return backtest, Verdict(promoted=promoted, reason=reason, champion=champion.id if champion else None)


def _rival(champion: ModelRecord | None, request: TrainRequest) -> Recipe | None:
    """The champion's recipe, if the new one has to beat it. `auto` is one recipe, whatever it settles on."""
    if champion is None or request.promote == "always":
        return None
    recipe = Recipe(champion.request["forecaster"], champion.request["policy"])
    return None if recipe == Recipe(request.forecaster, request.policy) else recipe


def _rule(
    db: sa.Connection, panel: PanelSource, request: TrainRequest, champion: ModelRecord | None, backtest: HeldOut | None
) -> tuple[bool, str]:
    if panel.calendar != preferences.load(db).calendar:
        return False, "The calendar changed while it was training."
    if request.promote != "if_better":
        return request.promote == "always", f"The request said `promote: {request.promote}`."
    if champion is None:
        return True, "No model was serving."
    if not registry.is_intact(db, champion):
        return True, "The champion's artifacts are damaged."
    return challenger.earns_promotion(
        backtest, panel.first + panel.periods > int(panel.calendar.number(champion.cutoff))
    )
