"""Training."""

from fastapi import Response

from app.api.dependencies import Admin, Db
from app.api.routing import keyed_router
from app.services.jobs import Job
from app.services.models import training
from app.services.models.cards import TrainRequest

router = keyed_router("Models")


@router.post("/train", status_code=202)
def train(caller: Admin, db: Db, response: Response, request: TrainRequest | None = None) -> Job:
    """Start training a model on all the stored history. An empty body gives the best recipe.

    Follow the job at the `Location`. Its `result` has the new `model`, whether it was `promoted`, and the `reason`.
    """
    job = training.start(db, request or TrainRequest(), caller.name)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job
