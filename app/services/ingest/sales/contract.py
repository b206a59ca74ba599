"""What an upload of sales holds, what may be said about it, and its reply."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from app.services.ingest.upload_reports import UploadReport

Grain = Literal["day", "period"]


class SalesOptions(BaseModel):
    """What the rows of an upload mean, and what it may do to stored sales."""

    grain: Grain | None = Field(
        None, description="`day` for invoice lines or daily totals, `period` for totals. Usually told by the dates."
    )
    mode: Literal["correct", "replace", "add"] | None = Field(
        None,
        description="Allows a change to stored quantities. `correct` changes only the series and dates named, "
        "`replace` takes the file as all the sales of its span, and `add` adds late lines.",
    )
    since: date | None = Field(None, description="The first date that the upload speaks for, if before its first row.")
    through: date | None = Field(None, description="The last date that the upload speaks for, if after its last row.")
    partial: bool = Field(False, description="The upload speaks for its own series, and not for their whole locations.")
    absent: Literal["zero", "unknown"] = Field("zero", description="What a covered date with no row means.")
    dated_by: Literal["start", "end"] | None = Field(None, description="Which day of its week dates a weekly total.")
    dry_run: bool = Field(False, description="Give the reply, and store nothing.")


class Gap(BaseModel):
    """A period whose sales are unknown at a location."""

    location: str
    period: date
    reason: Literal["not_covered", "rows_missing"]


class SalesUploadReport(UploadReport):
    """How a table of sales was read, and what it did to the history."""

    grain: Grain
    since: date
    through: date
    series: int = Field(description="Series in the upload.")
    new_series: int = Field(description="Those that had no sales before.")
    sold: float = Field(description="Units, after each date's negative lines have cancelled its sales.")
    returns: float = Field(description="Units of negative lines left over. They are kept apart, and are not demand.")
    removed: float = Field(0, description="Stored units that were taken away, by lower quantities or removed rows.")
    history_through: date | None = Field(description="Where history now ends at the upload's locations.")
    gaps: list[Gap] = Field(description="Periods flagged as unknown, in or just before the upload. The latest 100.")
