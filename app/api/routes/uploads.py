"""The list of uploads, their undoing, and the answers that are remembered for files."""

from typing import Annotated

from fastapi import Query

from app.api.dependencies import Db, Id, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.files.options import Answers
from app.services.ingest import answers, upload_log
from app.store.paging import Page

router = keyed_router("Uploads")


@router.get("/uploads", dependencies=STRICT)
def list_uploads(
    db: Db, window: Paging, kind: Annotated[str | None, Query(description="Only this kind, such as `sales`.")] = None
) -> Page[upload_log.Entry]:
    """Every upload and deletion, the latest first, with who sent it, when, and what it changed."""
    return upload_log.page(db, kind, window)


@router.get("/uploads/{id}")
def show_upload(db: Db, id: Id) -> upload_log.Entry:
    """One upload or deletion, with the reply that it got."""
    return upload_log.get(db, id)


@router.post("/uploads/{id}/undo", dependencies=STRICT)
def undo_upload(caller: Operator, db: Db, id: Id) -> upload_log.Entry:
    """Put the data as it was before an upload or a deletion. Later ones of the same table must be undone first."""
    return upload_log.undo(db, id, caller.name)


@router.get("/answers", dependencies=STRICT)
def list_answers(db: Db, window: Paging) -> Page[answers.RememberedAnswers]:
    """The options that came with earlier files, and are used again for files with the same headers."""
    return answers.page(db, window)


@router.get("/answers/{id}")
def show_answers(db: Db, id: Id) -> answers.RememberedAnswers:
    """What is remembered for one set of headers."""
    return answers.get(db, id)


@router.patch("/answers/{id}")
def change_answers(caller: Operator, db: Db, id: Id, new: answers.NewAnswers) -> answers.RememberedAnswers:
    """Give other answers to some of the questions. They count from the next file."""
    return answers.change(db, id, Answers.parse_written(new.answers).over(answers.get(db, id).options), caller.name)


@router.delete("/answers/{id}")
def forget_answers(_: Operator, db: Db, id: Id) -> answers.RememberedAnswers:
    """Forget them, so that the next such file is asked about again."""
    return answers.forget(db, id)
