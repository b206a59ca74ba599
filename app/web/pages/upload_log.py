"""Past uploads with their undo, and the answers that are remembered for files."""

from typing import Annotated

from fastapi import Form, Request, Response

from app.api.dependencies import LARGEST_ID, Db, Id, Operator
from app.files.options import Answers, ReadOptions
from app.services.ingest import answers, mappings, upload_log
from app.store.paging import Window
from app.web.access import page_router
from app.web.paging import Rows
from app.web.rendering import link, redirect, render

router = page_router()


@router.get("/upload/past")
def list_uploads(request: Request, db: Db, window: Rows) -> Response:
    return render(request, "upload_log.html", uploads=upload_log.page(db, None, window))


@router.post("/upload/past/{id}/undo")
def undo_upload(request: Request, db: Db, user: Operator, id: Id) -> Response:
    entry = upload_log.undo(db, id, user.name)
    return redirect(request, link("/upload/past"), f"Undone. The {entry.kind} are as they were before.")


@router.get("/upload/answers")
def list_answers(request: Request, db: Db, window: Rows) -> Response:
    return render(request, "answers.html", remembered=answers.page(db, window), saved=mappings.page(db, Window()).items)


@router.post("/upload/answers/{id}")
def keep_answers(
    request: Request, db: Db, user: Operator, id: Id, kept: Annotated[list[str] | None, Form()] = None
) -> Response:
    """An answer that is forgotten is asked for again, where the next file leaves the same doubt."""
    if kept:
        answers.change(db, id, Answers.parse_written(kept), user.name)
    else:
        answers.forget(db, id)
    return redirect(request, link("/upload/answers"), "Saved. The next such file is asked about whatever you unticked.")


@router.post("/upload/mappings")
def save_mapping(
    request: Request,
    db: Db,
    _: Operator,
    name: Annotated[str, Form(pattern=mappings.NAME)],
    id: Annotated[int, Form(ge=1, le=LARGEST_ID)],
) -> Response:
    """Remembered answers under a name, for files whose other headers vary."""
    options = answers.get(db, id).options.model_dump(include=set(ReadOptions.model_fields))
    mappings.save(db, name, ReadOptions(**options))
    return redirect(request, link("/upload/answers"), f"The mapping {name} is saved.")


@router.post("/upload/mappings/delete")
def delete_mapping(request: Request, db: Db, _: Operator, name: str) -> Response:
    mappings.delete(db, name)
    return redirect(request, link("/upload/answers"), f"The mapping {name} is deleted.")
