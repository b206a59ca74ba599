"""The stored sales, to look through, correct and delete."""

from typing import Annotated

import orjson
from fastapi import Request, Response
from pydantic import BaseModel, Field

from app.api.dependencies import Db, Operator
from app.files.options import ReadOptions
from app.files.spec import Upload
from app.services.fields import LARGEST, Day, Name
from app.services.ingest import sales
from app.services.ingest.sales import stored
from app.services.ingest.sales.contract import Grain
from app.services.ingest.selection import Selection
from app.services.ingest.upload_log import Deletion
from app.web.access import page_router
from app.web.formats import counted
from app.web.forms import filled, parse
from app.web.paging import Rows
from app.web.rendering import link, own_address, redirect, render

router = page_router()


class Filters(BaseModel):
    location: Name | None = None
    sku: Name | None = None
    since: Day | None = None
    through: Day | None = None

    def selection(self) -> Selection:
        return Selection(**self.model_dump(exclude_none=True))


class Correction(BaseModel):
    location: Name
    sku: Name
    date: Day
    quantity: float = Field(ge=-LARGEST, le=LARGEST)
    grain: Grain | None = None


@router.get("/sales")
def list_sales(request: Request, db: Db, window: Rows) -> Response:
    filters = parse(request.query_params, Filters)
    return render(request, "sales.html", filters=filters, sales=stored.page(db, filters.selection(), window))


@router.post("/sales/correct")
def correct_sale(
    request: Request, db: Db, user: Operator, sale: Annotated[Correction, filled(Correction)], back: str = ""
) -> Response:
    row = orjson.dumps({"rows": [sale.model_dump(exclude={"grain"})]})
    name = f"{sale.sku} at {sale.location}, {sale.date}"
    table = Upload(row, ReadOptions(rounded="keep"), sender=user.name, name=name, is_export=False)
    sales.upload(db, table, sales.SalesOptions(mode="correct", grain=sale.grain))
    return redirect(request, own_address(back or link("/sales")), "Corrected. It can be undone under Past uploads.")


@router.post("/sales/delete")
def delete_sales(
    request: Request, db: Db, user: Operator, filters: Annotated[Filters, filled(Filters)], back: str = ""
) -> Response:
    deletion = Deletion(user.name, filters.model_dump(exclude_none=True))
    count = deletion.of(db, "sales", stored.delete, filters.selection()).deleted
    notice = f"Deleted {counted(count, 'record')}. It can be undone under Past uploads."
    return redirect(request, own_address(back or link("/sales")), notice)
