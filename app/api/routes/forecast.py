"""Demand: what is to come, and what stockouts turned away."""

from typing import Annotated

from fastapi import Query, Response

from app.api.dependencies import Db, Paging
from app.api.replies import ALSO_CSV, WantsCsv, file_reply, json_reply
from app.api.routing import keyed_router
from app.api.uploads import STRICT, ChosenCells
from app.files.writer import write_table
from app.services import flags
from app.services.fields import ModelId
from app.services.forecasts import lost_sales, serving
from app.services.forecasts.serving import ForecastQuery, ForecastReply, ForecastRequest

router = keyed_router("Forecast")


@router.post("/forecast", response_model=ForecastReply, responses=ALSO_CSV)
def forecast(db: Db, as_csv: WantsCsv, request: ForecastRequest | None = None) -> Response:
    """The mean and quantiles of demand in the periods after the history, for the named series or for all.

    It uses the latest sales, plans and overrides with no retraining. With `Accept: text/csv`, the reply has a row
    for each series and period.
    """
    return _reply(serving.answer(db, request or ForecastRequest()), as_csv)


@router.get("/forecast", response_model=ForecastReply, responses=ALSO_CSV)
def look_up_forecast(db: Db, as_csv: WantsCsv, query: Annotated[ForecastQuery, Query()]) -> Response:
    """As `POST /forecast`, for one series, a location, a SKU or all. `quantiles` repeats, or is a list with commas."""
    return _reply(serving.answer(db, query), as_csv)


@router.get("/lost-sales", dependencies=STRICT)
def list_lost_sales(
    db: Db, chosen: ChosenCells, window: Paging, model: Annotated[ModelId | None, Query()] = None
) -> lost_sales.LostSales:
    """Each period in which a series ran out of stock, with the demand that this probably lost. The latest first."""
    return lost_sales.page(db, chosen, window, model)


@router.get("/flags")
def list_flags() -> dict[str, str]:
    """Every flag that a line of a forecast or of an order run can have, and what it means."""
    return flags.FLAGS


def _reply(answer: serving.ForecastAnswer, as_csv: bool) -> Response:
    if as_csv:
        return file_reply(write_table(answer.table(), "csv"), "forecast", "csv")
    return json_reply(answer.heading, lines=answer.lines)
