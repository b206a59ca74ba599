"""The models, which of them serves, and training."""

from typing import Annotated, get_args

from fastapi import Request, Response

from app.api.dependencies import Admin, Db, Id
from app.services.models import registry, schedule, training
from app.services.models.cards import ForecasterName, PolicyName, TrainRequest
from app.store.paging import Window
from app.web.access import page_router
from app.web.forms import filled
from app.web.paging import Rows
from app.web.rendering import link, own_address, redirect, render

router = page_router()


@router.get("/models")
def show_models(request: Request, db: Db, window: Rows) -> Response:
    return render(
        request,
        "models.html",
        champion=registry.champion(db),
        models=registry.listing(db, window),
        changes=registry.changes(db, Window(20)),
        schedule=schedule.find(db),
        forecasters=get_args(ForecasterName),
        policies=get_args(PolicyName),
    )


@router.get("/models/{id}")
def show_model(request: Request, db: Db, id: Id) -> Response:
    return render(request, "model.html", model=registry.get(db, id), champion=registry.champion(db))


@router.post("/models/train")
def train(
    request: Request, db: Db, user: Admin, recipe: Annotated[TrainRequest, filled(TrainRequest)], back: str = ""
) -> Response:
    training.start(db, recipe, user.name)
    return redirect(request, own_address(back))


@router.post("/models/rollback")
def roll_back(request: Request, db: Db, user: Admin, champion: int | None = None) -> Response:
    registry.require_champion(db, champion)
    restored = registry.rollback(db, user.name)
    return redirect(request, link("/models"), f"Model {restored.id} is the champion again.")


@router.post("/models/{id}/promote")
def promote(request: Request, db: Db, id: Id, user: Admin, champion: int | None = None) -> Response:
    registry.require_champion(db, champion)
    registry.promote(db, id, user.name)
    return redirect(request, link("/models"), f"Model {id} is now the champion.")
