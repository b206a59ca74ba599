"""Stored models, and which of them serves."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.calendar import Calendar
from app.core.forecasting.forecaster import Forecaster
from app.core.model import Model
from app.errors import Changed, Conflict, NotFound
from app.services import preferences
from app.services.models.cards import Artifact, ModelCard, ModelRecord, Part
from app.store import models
from app.store.cache import memoized
from app.store.database import lock
from app.store.paging import Page, Window, fetch_page

_MODELS_IN_MEMORY = 4
_MAX_ROLLBACKS = 10
_GET_ANOTHER = "Train a model (POST /train), or promote one from the list of models (GET /models)."

_RECORDS = models.records(ModelCard.model_fields)
_RECORD = models.named_or_champion(_RECORDS)
_SERVING = models.named_or_champion(models.records(["calendar", "artifacts"]))


class NoChampion(Conflict):
    title = "No model is serving"


class OtherCalendar(Conflict):
    title = "The model is for another calendar"


class DamagedArtifact(Conflict):
    title = "Damaged artifact"


class NothingToRollBackTo(Conflict):
    title = "No earlier champion"


class ChampionChange(BaseModel):
    id: int
    at: datetime
    action: Literal["promote", "rollback", "retire"]
    model: int | None = Field(description="The champion from then on.")
    previous: int | None
    asked_by: str | None = Field(description="The name of a key. Null when a change of calendar retired the champion.")
    reason: str
    fallbacks: list[int] = Field(description="The models that rollbacks would then bring back, next first.")


@dataclass(frozen=True)
class ServingModel:
    """Ids repeat across databases and restores, so what is cached for a model goes by its artifacts' `checksums`."""

    id: int
    checksums: tuple[str, ...]
    model: Model

    @property
    def forecaster(self) -> Forecaster:
        return self.model.forecaster


def describe(contents: dict[str, bytes]) -> list[Artifact]:
    return [Artifact(part=part, size=len(content), sha256=_checksum(content)) for part, content in contents.items()]


def add(db: sa.Connection, card: ModelCard, contents: dict[str, bytes]) -> int:
    """Store a model and return its id. `contents` is each part's artifact."""
    return models.add(db, card.model_dump(mode="json"), contents)


def get(db: sa.Connection, model_id: int) -> ModelRecord:
    record = _find(db, model_id)
    if record is None:
        raise _not_found(model_id)
    return record


def champion(db: sa.Connection) -> ModelRecord | None:
    return _find(db, None)


def listing(db: sa.Connection, window: Window) -> Page[ModelRecord]:
    """Newest first."""
    return fetch_page(db, _RECORDS, window, ModelRecord)


def changes(db: sa.Connection, window: Window) -> Page[ChampionChange]:
    """Newest first."""
    return fetch_page(db, models.CHANGES, window, ChampionChange)


def serving(db: sa.Connection, model_id: int | None = None) -> ServingModel:
    """The named model, or else the champion."""
    found = db.execute(_SERVING, {"id": model_id}).first()
    if found is None:
        raise NoChampion("There is no champion.", _GET_ANOTHER) if model_id is None else _not_found(model_id)
    _require_calendar(db, found.id, Calendar(**found.calendar))
    checksums = tuple(each["sha256"] for each in found.artifacts)
    return ServingModel(found.id, checksums, _load(db, found.id, checksums))


def artifact(db: sa.Connection, record: ModelRecord, part: Part) -> bytes:
    """The part's bytes, which are those that training wrote."""
    content = models.artifact(db, record.id, part)
    if not any(each.part == part and each.sha256 == _checksum(content) for each in record.artifacts):
        raise _damaged(record, f"its {part} artifact does not match its checksum")
    return content


def is_intact(db: sa.Connection, record: ModelRecord) -> bool:
    try:
        _read(db, record)
    except DamagedArtifact:
        return False
    return True


def lock_champion(db: sa.Connection) -> ModelRecord | None:
    """The champion, which nobody else can now change until the transaction ends."""
    lock(db, "champion")
    return champion(db)


def promote(db: sa.Connection, model_id: int, asked_by: str, reason: str = "Promoted by hand.") -> ModelRecord:
    """Promoting the champion changes nothing."""
    current = lock_champion(db)
    if current is None or current.id != model_id:
        _require_usable(db, get(db, model_id))
        fallbacks = [current.id, *models.fallbacks(db)] if current else []
        _change(db, "promote", model_id, asked_by, reason, [each for each in fallbacks if each != model_id])
    return get(db, model_id)


def require_champion(db: sa.Connection, seen: int | None) -> None:
    """Refuse a change that was decided while another model served. `seen` is 0 for none, and None if not known."""
    current = lock_champion(db)
    if seen is not None and seen != (current.id if current else 0):
        told = [
            f"{each.asked_by or 'A change of calendar'} made {f'model {each.model}' if each.model else 'no model'} "
            f"the champion. {each.reason}"
            for each in changes(db, Window(1)).items
        ]
        raise Changed("The champion has changed, so nothing was done.", "Look at the models again.", changes=told)


def rollback(db: sa.Connection, asked_by: str) -> ModelRecord:
    """Bring back the champion before this one. Each further rollback goes one further back."""
    lock_champion(db)
    fallbacks = models.fallbacks(db)
    if not fallbacks:
        raise NothingToRollBackTo("No model served before this one.", _GET_ANOTHER)
    _require_usable(db, get(db, fallbacks[0]))
    _change(db, "rollback", fallbacks[0], asked_by, "Rolled back by hand.", fallbacks[1:])
    return get(db, fallbacks[0])


def retire_champion(db: sa.Connection, why: str) -> None:
    """Leave no model serving."""
    if lock_champion(db):
        _change(db, "retire", None, None, why, [])


def in_reserve(db: sa.Connection) -> list[int]:
    """The models that must not be deleted: the champion, and the one that a rollback would bring back."""
    current = lock_champion(db)
    return [current.id, *models.fallbacks(db)[:1]] if current else []


def _find(db: sa.Connection, model_id: int | None) -> ModelRecord | None:
    row = db.execute(_RECORD, {"id": model_id}).mappings().first()
    return ModelRecord.model_validate(row) if row else None


def _change(
    db: sa.Connection, action: str, model: int | None, asked_by: str | None, reason: str, fallbacks: list[int]
) -> None:
    row = {"action": action, "model": model, "asked_by": asked_by, "reason": reason}
    models.change_champion(db, **row, fallbacks=fallbacks[:_MAX_ROLLBACKS])


def _require_usable(db: sa.Connection, record: ModelRecord) -> None:
    _require_calendar(db, record.id, record.calendar)
    _read(db, record)


def _require_calendar(db: sa.Connection, model_id: int, calendar: Calendar) -> None:
    if calendar != preferences.load(db).calendar:
        detail = f"Model {model_id} was trained under another `period` or `week_start` than the settings now have."
        raise OtherCalendar(detail, "Train a new model (POST /train).", field="model")


@memoized(_MODELS_IN_MEMORY, key=lambda db, model_id, checksums: checksums)
def _load(db: sa.Connection, model_id: int, checksums: tuple[str, ...]) -> Model:
    return _read(db, get(db, model_id))


def _read(db: sa.Connection, record: ModelRecord) -> Model:
    contents: dict[str, bytes] = {each.part: artifact(db, record, each.part) for each in record.artifacts}
    try:
        return Model.load(contents)
    except (MemoryError, ImportError):
        raise  # The machine is at fault, and a champion must not be replaced for that.
    except Exception as error:  # zipfile, LightGBM, safetensors and torch each raise their own kinds.
        raise _damaged(record, f"its artifacts cannot be read ({type(error).__name__}: {error})") from error


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _not_found(model_id: int) -> NotFound:
    remedy = "Choose one from the list of models (GET /models)."
    return NotFound(f"There is no model {model_id}.", remedy, field="model")


def _damaged(record: ModelRecord, cause: str) -> DamagedArtifact:
    remedy = "Train again, promote another model, roll back, or restore a backup."
    return DamagedArtifact(f"Model {record.id} cannot be used: {cause}.", remedy)
