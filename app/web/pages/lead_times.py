"""What suppliers quote, against what their orders take."""

from fastapi import Request, Response

from app.api.dependencies import Db
from app.services.lead_times import report
from app.web.access import page_router
from app.web.paging import Rows
from app.web.rendering import render

router = page_router()


@router.get("/lead-times")
def show_lead_times(
    request: Request, db: Db, window: Rows, by: report.By = "supplier", supplier: str | None = None, search: str = ""
) -> Response:
    found = report.page(db, window, by, search.strip(), supplier=supplier)
    return render(request, "lead_times.html", found=found, by=by, supplier=supplier, search=search)
