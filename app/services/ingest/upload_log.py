"""The list of uploads and deletions of every kind of table, and the undoing of recent ones."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.errors import Conflict, NotFound
from app.files.spec import Upload
from app.services.ingest import answers
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.store import journal, versions
from app.store.paging import Page, Window, fetch_page
from app.store.tables.uploads import uploads

P = ParamSpec("P")
R = TypeVar("R", bound=UploadReport)
Store = Callable[Concatenate[sa.Connection, Upload, P], R]

_NOT_DATA = {"answers", "idempotency_keys"}
_later = uploads.alias("later")
_IN_THE_WAY = (
    sa.select(sa.func.max(_later.c.id))
    .where(_later.c.id > uploads.c.id, _later.c.undone_at.is_(None), _later.c.tables.overlap(uploads.c.tables))
    .scalar_subquery()
)
_IS_KEPT = uploads.c.batch.is_not(None)
_ENTRIES = sa.select(
    uploads,
    (_IS_KEPT & _IN_THE_WAY.is_(None)).label("can_undo"),
    sa.case((_IS_KEPT, _IN_THE_WAY)).label("undo_first"),
)


class Entry(BaseModel):
    """An upload, or a deletion."""

    id: int
    kind: str = Field(description="The kind of table, such as `sales`.")
    action: Literal["upload", "delete"]
    name: str | None = Field(description="The file's name, if it was given, or what a deletion chose.")
    sent_by: str = Field(description="The key's name.")
    created_at: datetime
    report: dict[str, Any] = Field(description="The reply that it got, which says what changed.")
    can_undo: bool
    undo_first: int | None = Field(description="A later one that changed the same table, and must be undone before.")
    undone_at: datetime | None
    undone_by: str | None


class CannotUndo(Conflict):
    title = "The upload cannot be undone"


def logged(kind: str) -> Callable[[Store[P, R]], Store[P, R]]:
    """Give an upload the remembered answers, and afterwards remember its own, list it, and keep what undoes it."""

    def decorate(store: Store[P, R]) -> Store[P, R]:
        @wraps(store)
        def store_and_log(db: sa.Connection, table: Upload, /, *arguments: P.args, **options: P.kwargs) -> R:
            with journal.batch(db) as batch:
                report = store(db, answers.with_memory(db, kind, table), *arguments, **options)
                if not report.dry_run and not report.is_replay:
                    answers.remember(db, kind, report.read, table.sender)
                    _list(db, batch, kind, "upload", table.name, table.sender, report)
            return report

        return store_and_log

    return decorate


@dataclass(frozen=True)
class Deletion:
    by: str
    filters: dict[str, Any]

    def of(
        self,
        db: sa.Connection,
        kind: str,
        delete: Callable[Concatenate[sa.Connection, P], Deleted],
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Deleted:
        with journal.batch(db) as batch:
            deleted = delete(db, *arguments, **options)
            chosen = ", ".join(f"{name} {value}" for name, value in self.filters.items()) or "all"
            _list(db, batch, kind, "delete", chosen, self.by, deleted)
        return deleted


def _list(db: sa.Connection, batch: int, kind: str, action: str, name: str | None, by: str, report: BaseModel) -> None:
    """The writer's lock is still held, so the ids are in the order of the changes."""
    tables = sorted(set(journal.tables(db, batch)) - _NOT_DATA)
    entry = {"kind": kind, "action": action, "name": name and name.replace("\0", "")[:255], "sent_by": by}
    kept = {"batch": batch, "tables": tables, "report": report.model_dump(mode="json")}
    id = db.execute(sa.insert(uploads).values(**entry, **kept).returning(uploads.c.id)).scalar_one()
    if not tables:
        journal.discard(db, uploads.c.id == id)


def page(db: sa.Connection, kind: str | None, window: Window) -> Page[Entry]:
    chosen = _ENTRIES if kind is None else _ENTRIES.where(uploads.c.kind == kind)
    return fetch_page(db, chosen.order_by(uploads.c.id.desc()), window, Entry)


def get(db: sa.Connection, id: int) -> Entry:
    row = db.execute(_ENTRIES.where(uploads.c.id == id)).mappings().first()
    if row is None:
        raise NotFound(f"There is no upload {id}.", "Choose one from the list (GET /uploads).")
    return Entry.model_validate(row)


def undo(db: sa.Connection, id: int, by: str) -> Entry:
    """Put the data as it was before. The answers that came with the upload go too, and its key may be used again."""
    with versions.writing(db):
        entry = get(db, id)
        if entry.undone_at:
            raise CannotUndo(
                f"Upload {id} was already undone, by {entry.undone_by}.", "Send the file again to redo it."
            )
        if later := entry.undo_first:
            detail = f"Upload {later} came after upload {id}, and changed the same table."
            raise CannotUndo(detail, f"Undo upload {later} first, or send a correction.", undo_first=later)
        row = db.execute(sa.select(uploads).where(uploads.c.id == id)).one()
        if not entry.can_undo:
            cause = "is too old, or came before a change of calendar" if row.tables else "changed nothing"
            raise CannotUndo(f"Upload {id} {cause}.", "Correct or delete the data instead.")
        journal.roll_back(db, row.batch)
        journal.discard(db, uploads.c.id == id)
        db.execute(sa.update(uploads).where(uploads.c.id == id).values(undone_at=sa.func.now(), undone_by=by))
        if "receipts" in row.tables:
            versions.note_receipts(db)
        if row.tables != ["receipts"]:
            versions.note_upload(db)
    return get(db, id)
