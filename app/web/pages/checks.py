"""What is going wrong: in the forecasts that were served, and in the stored data.

Both read the whole history once after each upload, so each page first comes without its findings.
"""

from fastapi import Request, Response

from app.api.dependencies import Db
from app.services.forecasts import monitoring
from app.services.history import data_check
from app.web import event_spans
from app.web.access import page_router
from app.web.paging import Rows
from app.web.rendering import render

router = page_router()


@router.get("/monitoring")
def show_monitoring(request: Request, db: Db, wait: bool = False) -> Response:
    report = monitoring.report(db) if wait else None
    return render(request, "monitoring.html", report=report, events=event_spans.of_all(db))


@router.get("/data-check")
def show_data_check(
    request: Request, db: Db, window: Rows, kind: data_check.Kind | None = None, wait: bool = False
) -> Response:
    return render(request, "data_check.html", check=data_check.report(db, kind, window) if wait else None, kind=kind)
