"""The answers that users gave about files, remembered for the next file of that kind with the same headers."""

from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, computed_field
from sqlalchemy.dialects.postgresql import insert

from app.errors import InvalidInput, NotFound
from app.files.headers import letters, signature
from app.files.options import NEVER_REMEMBERED, Answers
from app.files.spec import Reading, Remembered, Upload
from app.services.fields import Text
from app.store import series
from app.store.paging import Page, Window, fetch_page
from app.store.tables.uploads import answers

_LATEST_FIRST = answers.c.given_at.desc(), answers.c.id.desc()
MOST_RECALLED = 1000


class RememberedAnswers(BaseModel):
    """What is taken for granted about each file of this kind with these headers."""

    id: int
    kind: str
    headers: list[str] = Field(description="Without those of dates. Their order and case do not matter.")
    options: Answers = Field(exclude=True)
    given_by: str
    given_at: datetime

    @computed_field(description="Each as a query writes it, such as `map=sku:Artikel`.")  # type: ignore[prop-decorator]
    @property
    def answers(self) -> list[str]:
        return self.options.written()


class NewAnswers(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"answers": ["date_order=mdy"]}]})

    answers: list[Text] = Field(max_length=1000, description="Each as a query writes it.")


def with_memory(db: sa.Connection, kind: str, upload: Upload) -> Upload:
    query = sa.select(answers.c.headers, answers.c.options).where(answers.c.kind == kind)
    rows = db.execute(query.order_by(*_LATEST_FIRST).limit(MOST_RECALLED))
    memory = tuple(Remembered(headers, Answers(**options)) for headers, options in rows)
    return replace(upload, memory=memory, display_names=series.display_names(db))


def remember(db: sa.Connection, kind: str, reading: Reading, by: str) -> None:
    if new := reading.to_remember:
        given = {"options": new.answers.model_dump(exclude_defaults=True), "given_by": by, "given_at": sa.func.now()}
        row = insert(answers).values(kind=kind, signature=signature(new.headers), headers=new.headers, **given)
        db.execute(row.on_conflict_do_update(index_elements=["kind", "signature"], set_=given))


def page(db: sa.Connection, window: Window) -> Page[RememberedAnswers]:
    return fetch_page(db, sa.select(answers).order_by(*_LATEST_FIRST), window, RememberedAnswers)


def get(db: sa.Connection, id: int) -> RememberedAnswers:
    row = db.execute(sa.select(answers).where(answers.c.id == id)).mappings().first()
    if row is None:
        raise NotFound(f"No remembered answers have the id {id}.", "Choose from the list (GET /answers).")
    return RememberedAnswers.model_validate(row)


def change(db: sa.Connection, id: int, options: Answers, by: str) -> RememberedAnswers:
    """They count from the next file. What is stored stays as it was read."""
    known, given = set(map(letters, get(db, id).headers)), options.model_dump(exclude_defaults=True)
    for name in NEVER_REMEMBERED & set(given):
        raise InvalidInput(f"{name} can differ between files with the same headers.", "Send it with each.", field=name)
    for field in options.columns:
        for header in options.headers_of(field):
            if letters(header) not in known and not header.startswith("Column "):
                raise InvalidInput(f"These files have no column {header!r}.", "Name one of their headers.", field=field)
    db.execute(sa.update(answers).where(answers.c.id == id).values(options=given, given_by=by, given_at=sa.func.now()))
    return get(db, id)


def forget(db: sa.Connection, id: int) -> RememberedAnswers:
    found = get(db, id)
    db.execute(sa.delete(answers).where(answers.c.id == id))
    return found
