"""The model registry."""

from typing import Annotated

from fastapi import Query, Response

from app.api.dependencies import Admin, Db, Id, Paging
from app.api.routing import keyed_router
from app.services.models import registry
from app.services.models.cards import ModelRecord, Part
from app.store.paging import Page

router = keyed_router("Models")

SeenChampion = Annotated[
    int | None, Query(description="The champion as you saw it, or 0 for none. If it has changed, the call is refused.")
]


class Zip(Response):
    media_type = "application/zip"


@router.get("/models")
def list_models(db: Db, window: Paging) -> Page[ModelRecord]:
    """Every stored model, newest first. The one that serves has `champion: true`."""
    return registry.listing(db, window)


@router.get("/models/history")
def list_champion_changes(db: Db, window: Paging) -> Page[registry.ChampionChange]:
    """Every promotion, rollback and retirement, newest first, with who asked and why."""
    return registry.changes(db, window)


@router.post("/models/rollback")
def roll_back(caller: Admin, db: Db, champion: SeenChampion = None) -> ModelRecord:
    """Bring back the champion before this one, and return it. Calling again goes one further back."""
    registry.require_champion(db, champion)
    return registry.rollback(db, caller.name)


@router.get("/models/{id}")
def get_model(db: Db, id: Id) -> ModelRecord:
    """A model's recipe, data cut-off, seed, library versions, checksums, backtest and promotion verdict."""
    return registry.get(db, id)


@router.post("/models/{id}/promote")
def promote_model(caller: Admin, db: Db, id: Id, champion: SeenChampion = None) -> ModelRecord:
    """Make this model the champion, whatever its verdict was. It serves from the next call on."""
    registry.require_champion(db, champion)
    return registry.promote(db, id, caller.name)


@router.get("/models/{id}/artifacts/{part}", response_class=Zip)
def download_artifact(db: Db, id: Id, part: Part) -> Zip:
    """The forecaster or the policy as a zip of JSON and weights. Its SHA-256 is in the model's `artifacts`."""
    content = registry.artifact(db, registry.get(db, id), part)
    return Zip(content, headers={"Content-Disposition": f'attachment; filename="model-{id}-{part}.zip"'})
