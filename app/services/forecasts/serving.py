"""Forecasts as callers ask for them: means and quantiles for the periods after the history."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.core.calendar import Calendar
from app.errors import InvalidInput, NotFound, TooLarge
from app.services import flags, history, overrides
from app.services.fields import ModelId, Name, Text, tidied
from app.services.forecasts import adjusted, monitoring
from app.services.forecasts.stored import StoredForecast, require_history
from app.services.history import sources
from app.services.history.ledger import longest_horizon
from app.services.ingest import items
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.models import registry
from app.services.models.registry import ServingModel
from app.store import versions

MOST_VALUES = 60_000_000


class Series(BaseModel):
    model_config = ConfigDict(extra="forbid")

    location: Text | None = None
    sku: Text


class ForecastOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    horizon: int | None = Field(None, ge=1, description="Periods to forecast. By default, the model's horizon.")
    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        [0.1, 0.5, 0.9], max_length=99, description="Levels between 0 and 1."
    )
    model: ModelId | None = None
    limit: int | None = Field(None, ge=1, lt=2**31, description="Series to return. By default, all of them.")
    offset: int = Field(0, ge=0, lt=2**31, description="Series to skip.")


class ForecastRequest(ForecastOptions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"items": [{"location": "61", "sku": "48"}], "horizon": 2, "quantiles": [0.5, 0.9]}]
        }
    )

    items: Annotated[list[Series], Field(fail_fast=True)] | None = Field(
        None, min_length=1, description="By default, every series with history."
    )


class ForecastQuery(ForecastOptions):
    location: Name | None = Field(None, description="Alone, every series of that location.")
    sku: Name | None = Field(None, description="Alone, that SKU at every location.")

    @field_validator("quantiles", mode="before")
    @classmethod
    def _split_at_commas(cls, levels: list[object]) -> list[str]:
        return [level for joined in levels for level in str(joined).split(",")]


class ForecastLine(BaseModel):
    location: str
    sku: str
    mean: list[float] = Field(description="Expected demand in each period.")
    quantiles: dict[str, list[float]] = Field(description="For each level, its quantile in each period.")
    flags: list[str] = Field(description="See `GET /flags`.")
    forecast_overrides: list[overrides.Note]


class ForecastHeading(BaseModel):
    model: int
    periods: list[date] = Field(description="The first day of each period.")
    total: int = Field(description="Series before `limit` and `offset`.")


class ForecastReply(ForecastHeading):
    lines: list[ForecastLine]


@dataclass(frozen=True)
class ForecastAnswer:
    """`lines` has the fields of a ForecastLine."""

    heading: ForecastHeading
    lines: pl.DataFrame

    def table(self) -> pl.DataFrame:
        """One row for each series and period, with a column for each quantile."""
        levels = [level.alias(f"q{level.name}") for level in self.lines["quantiles"].struct.unnest()]
        periods = pl.Series("period", self.heading.periods)
        rows = self.lines.select("location", "sku", "mean", *levels, "flags").explode(pl.selectors.array())
        return rows.insert_column(2, periods.gather(np.arange(len(rows)) % len(periods)))


def answer(db: sa.Connection, request: ForecastRequest | ForecastQuery, record: bool = True) -> ForecastAnswer:
    """With `record`, the model's forecast is kept, to be scored when its periods' sales arrive."""
    with versions.snapshot(db) as frozen:
        model = registry.serving(frozen, request.model)
        found, source = _answer(frozen, model, request)
    if record:
        source.save(db)
        monitoring.record(db, model.id, source)
    return found


def _answer(
    db: sa.Connection, model: ServingModel, request: ForecastRequest | ForecastQuery
) -> tuple[ForecastAnswer, StoredForecast]:
    past = history.settled(db)
    require_history(past)
    learned, calendar, first = model.forecaster.design.horizon, past.calendar, past.cutoff
    horizon, levels = request.horizon or learned, list(dict.fromkeys(request.quantiles))
    asked = _asked(past.keys, request)
    shown = asked.slice(request.offset, request.limit)
    keys = shown if asked is past.keys else tidied(shown)
    _require_size(len(keys), horizon, len(levels), calendar)

    periods = calendar.start(first + np.arange(horizon)).tolist()
    series, overridden = items.terms(db, keys), overrides.in_force(db, keys, periods[0])
    served = adjusted.adjusted_forecast(db, model, past, series, overridden, horizon)
    forecast = served.forecast
    raised = {
        "stale_history": adjusted.stale(past, keys, first, sources.named(db, keys)),
        "beyond_horizon": np.full(len(keys), horizon > learned),
    }
    quantiles = forecast.quantiles(np.array(levels))
    by_level = [pl.Series(str(level), quantiles[..., at]) for at, level in enumerate(levels)]
    lines = shown.with_columns(
        pl.Series("mean", forecast.mean.astype(float).round(4)),
        pl.DataFrame(height=len(keys)).with_columns(by_level).to_struct("quantiles"),
        flags.as_lists(forecast.flags | raised),
        served.overrides,
    )
    return ForecastAnswer(ForecastHeading(model=model.id, periods=periods, total=len(asked)), lines), served.source


def _asked(known: pl.DataFrame, request: ForecastRequest | ForecastQuery) -> pl.DataFrame:
    if isinstance(request, ForecastRequest):
        named = request.items or []
    else:
        filters = request.model_dump(include={"location", "sku"}, exclude_none=True)
        if len(filters) == 1 and len(found := known.filter(**filters)):
            return found
        if request.location and not request.sku:
            raise NotFound(
                f"The location {request.location!r} has no history.", "Check its spelling.", field="location"
            )
        named = [Series(**filters)] if filters else []
    keys = {"location": [each.location or DEFAULT_LOCATION for each in named], "sku": [each.sku for each in named]}
    return pl.DataFrame(keys) if named else known


def _require_size(series: int, horizon: int, levels: int, calendar: Calendar) -> None:
    if horizon > (longest := longest_horizon(calendar)):
        remedy = "Ask for fewer periods, or raise RESTOCK_MAX_HORIZON."
        raise InvalidInput(f"horizon is over the limit of {longest}.", remedy, field="horizon")
    if series * horizon * (1 + levels) > MOST_VALUES:
        remedy = "Ask for fewer periods or quantiles, or for a part of the series with limit and offset."
        raise TooLarge(f"The forecast comes to over {MOST_VALUES:,} values.", remedy)
