"""What an upload's dates mean: days or totals, and the span that they cover."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from app.core.arrays import Dates
from app.core.calendar import Calendar
from app.errors import InvalidInput, TooLarge
from app.files.errors import refuse_rows
from app.files.inquiry import Inquiry
from app.services.ingest.sales.contract import Grain, SalesOptions
from app.services.preferences import Preferences
from app.settings import get_settings
from app.store import series

FAR_DAYS = 5 * 365
"""No date may be this far from all others."""
ODD_DAYS, ODD_SHARE = 300, 0.1
"""A small share of rows this far from the rest is taken for a mistyped year, unless `since` or `through` vouches."""
_A_MONTH = np.timedelta64(28, "D")


class WrongCalendar(InvalidInput):
    title = "The dates do not fit the calendar"


@dataclass(frozen=True)
class Span:
    """The dates that an upload speaks for, both included."""

    grain: Grain
    since: date
    through: date


def last_day(calendar: Calendar, day: date) -> date:
    """Of the period that holds `day`."""
    return calendar.last_day(calendar.number(day))


def first_day(calendar: Calendar, day: date) -> date:
    """Of the period that holds `day`."""
    return calendar.first_day(calendar.number(day))


def refuse_strays(rows: pl.DataFrame, stored: pl.DataFrame, today: date, options: SalesOptions | None = None) -> None:
    """Refuse dates that would stretch history. `stored` is its spans. Without `options`, only far dates are strays."""
    counts = rows["date"].value_counts().sort("date")
    days, before = counts["date"].to_list(), counts["count"].cum_sum().to_list()
    extent = series.extent(stored)
    now = extent[1] if extent else today
    for at in np.flatnonzero(np.diff(counts["date"].to_physical().to_numpy()) > ODD_DAYS):
        early, late, share = days[at], days[at + 1], before[at] / len(rows)
        is_late = share > 0.5 or (share == 0.5 and abs(late - now) > abs(early - now))
        strays = pl.col("date") >= late if is_late else pl.col("date") <= early
        detail = f"{{date}} is {(late - early).days:,} days {'after' if is_late else 'before'} the other rows."
        if (late - early).days > FAR_DAYS:
            refuse_rows(rows, strays, detail, "Correct the date, or remove the row.", field="date")
        option = "through" if is_late else "since"
        if options and not getattr(options, option) and min(share, 1 - share) <= ODD_SHARE:
            remedy = f"Correct the date, or if it is right send {option}={days[-1] if is_late else days[0]}."
            refuse_rows(rows, strays, detail, remedy, field="date")
    if extent and max(extent[0] - days[-1], days[0] - extent[1]).days > FAR_DAYS:
        detail = f"{{date}} is years from the stored history, which runs from {extent[0]} to {extent[1]}."
        refuse_rows(rows, pl.lit(True), detail, "Correct the date, or delete the stored sales first.", field="date")


def settle(
    rows: pl.DataFrame, options: SalesOptions, settings: Preferences, stored: pl.DataFrame, inquiry: Inquiry
) -> tuple[pl.DataFrame, Span, pl.DataFrame]:
    """The rows that can be history, with each total dated on its period's first day, and their span.

    `stored` is the covered spans. The last result has each `location`, with its `last_date` as it was sent.
    """
    calendar, today = settings.calendar, settings.today()
    refuse_strays(rows, stored, today, None if options.mode == "correct" else options)
    days = rows["date"].unique().sort().to_numpy()
    _refuse_outside(rows, days[0].item(), days[-1].item(), options, stored)
    amends = options.mode in ("correct", "add")
    if calendar.period == "day":
        _question_totals(rows, days, options, stored, inquiry)
    grain = (
        "day" if calendar.period == "day" else options.grain or _grain(rows, days, calendar, stored, inquiry, amends)
    )
    starts, latest = days, today
    if grain == "period":
        _refuse_other_calendar(days, calendar)
        starts, latest = _period_starts(days, settings, options, inquiry), first_day(calendar, today) - timedelta(1)
        if len(np.unique(starts)) < len(starts):
            _refuse_two_dates(rows, days, starts, calendar)
    if "quantity" not in rows:  # Flags and prices cover nothing, and may be known ahead.
        latest = date.max
    if starts[-1].item() > latest:
        rows = _without_future(rows, days, starts, latest, settings, inquiry)
        days, starts = (dates[starts <= np.datetime64(latest)] for dates in (days, starts))
    locations = rows.group_by("location").agg(last_date=pl.max("date")).cast({"location": pl.String})
    since, through = options.since or days[0].item(), options.through or days[-1].item()
    if grain == "period":
        if (starts != days).any():
            rows = rows.with_columns(pl.col("date").replace_strict(pl.Series(days), pl.Series(starts)))
        since = first_day(calendar, min(options.since or date.max, starts[0].item()))
        through = last_day(calendar, starts[-1].item()) if through == days[-1].item() else through
    return rows, Span(grain, since, min(through, latest)), locations


def _refuse_outside(rows: pl.DataFrame, first: date, last: date, options: SalesOptions, stored: pl.DataFrame) -> None:
    since, through = options.since or first, options.through or last
    for name, outside, beyond in (
        ("since", pl.col("date") < since, first - since),
        ("through", pl.col("date") > through, through - last),
    ):
        if beyond.days < 0:
            detail = f"{{date}} is outside the span that {name}={getattr(options, name)} gives."
            refuse_rows(rows, outside, detail, f"Correct the row or {name}.", field=name)
        if beyond.days > FAR_DAYS:
            raise InvalidInput(f"{name} is years from the nearest row.", "Correct it.", field=name)
    _refuse_long(since, through, stored)


def _without_future(
    rows: pl.DataFrame, days: Dates, starts: Dates, latest: date, settings: Preferences, inquiry: Inquiry
) -> pl.DataFrame:
    """A sale that is still to come is a mistake. A running period's total, or a template's zeros, are only early."""
    today, date_ = settings.today(), pl.col("date")
    ahead = date_.is_in(pl.Series(days[starts > np.datetime64(today)]).implode()) & (pl.col("quantity") != 0)
    remedy = "Correct the date, or remove the row. If it is today where you are, set the time zone in the settings."
    refuse_rows(rows, ahead, f"{{date}} is after today, {today}.", remedy, field="date")
    reason = "for a day to come" if latest == today else f"for a {settings.period} that has not ended"
    return inquiry.leave_out(rows, date_.is_in(pl.Series(days[starts > np.datetime64(latest)]).implode()), reason)


def _refuse_long(since: date, through: date, stored: pl.DataFrame) -> None:
    begins, ends = series.extent(stored) or (since, through)
    if (max(through, ends) - min(since, begins)).days > (limit := get_settings().max_span_days):
        remedy = "Leave out or delete the oldest sales, or raise RESTOCK_MAX_SPAN_DAYS."
        raise TooLarge(f"History would span more than {limit:,} days.", remedy, field="date")


def _are_weekly(days: Dates) -> bool:
    return len(np.unique(days.astype(np.int64) % 7)) == 1


def _are_monthly(days: Dates) -> bool:
    """All on the first of a month, all on the last, or three or more on the same day of it."""
    day_of_month, day_after = ((when - when.astype("datetime64[M]")).astype(np.int64) for when in (days, days + 1))
    same_day = len(days) > 2 and len(np.unique(day_of_month)) == 1 and not _are_weekly(days)
    return bool(not day_of_month.any() or not day_after.any() or same_day)


def _question_totals(
    rows: pl.DataFrame, days: Dates, options: SalesOptions, stored: pl.DataFrame, inquiry: Inquiry
) -> None:
    """Under a calendar of days, a week's or a month's total would pass for one day's sales, with none on the others."""
    weekly, monthly = _are_weekly(days), _are_monthly(days) and (np.diff(days) >= _A_MONTH).all()
    if len(days) < 2 or not (weekly or monthly) or "quantity" not in rows:
        return
    other = "month" if monthly else "week"
    if options.grain:
        inquiry.notes.append(f"The dates are a {other} apart. Each row was taken as one day's sales, not as a total.")
    elif (
        options.mode not in ("correct", "add")
        or not rows["location"].cast(pl.String).is_in(stored["location"].implode()).all()
    ):
        raise _other_calendar(other, "day")


def _grain(
    rows: pl.DataFrame, days: Dates, calendar: Calendar, stored: pl.DataFrame, inquiry: Inquiry, amends: bool
) -> Grain:
    """From the dates where they leave no doubt, and otherwise from what these locations sent last."""
    weekly, monthly = _are_weekly(days), _are_monthly(days)
    here = stored.filter(pl.col("location").is_in(rows["location"].unique().cast(pl.String).implode()))
    latest = here.sort("through").unique("location", keep="last")
    grains = set(latest["grain"])
    # A few amended days may well all be Mondays.
    if not (weekly or monthly) or (len(days) > 2 and not (amends and grains == {"day"})):
        return "period" if weekly or monthly else "day"
    fits = _are_weekly if calendar.period == "week" else _are_monthly
    on_first_days = bool((calendar.start(calendar.number(days)) == days).all())
    if grains == {"day"}:
        return "day"
    if len(days) == 2:
        return "period" if monthly or calendar.period == "week" else "day"
    if grains == {"period"} and (on_first_days or fits(np.append(latest["last_date"].to_numpy(), days))):
        return "period"
    has_lines = not grains and rows.select("location", "sku").is_duplicated().any()
    if not on_first_days or has_lines or "quantity" not in rows:
        return "day"
    doubt = f"Rows dated {days[0]} could be that day's sales or its whole {calendar.period}'s."
    grain: Grain = inquiry.choose(
        "grain", doubt, {"day": "they are a day's", "period": f"they are a {calendar.period}'s"}
    )
    return grain


def _refuse_other_calendar(days: Dates, calendar: Calendar) -> None:
    if calendar.period == "week":
        wrong = len(days) > 1 and _are_monthly(days) and np.diff(days).min() >= _A_MONTH
    else:
        wrong = len(days) > 1 and _are_weekly(days) and not _are_monthly(days)
    if wrong:
        raise _other_calendar("month" if calendar.period == "week" else "week", calendar.period)


def _other_calendar(other: str, period: str) -> WrongCalendar:
    return WrongCalendar(
        f"The dates are a {other} apart, and the setting period is {period}.",
        f"Set period to {other} in the settings (PATCH /settings), or send grain=day if these are single days.",
        field="period",
    )


def _period_starts(days: Dates, settings: Preferences, options: SalesOptions, inquiry: Inquiry) -> Dates:
    """A week that straddles two of the calendar's goes to the one that holds most of its days."""
    calendar, dated_by = settings.calendar, options.dated_by
    eves = days[calendar.number(days + 1) != calendar.number(days)]
    if calendar.period == "week" and eves.size and not dated_by:
        doubt = (
            f"A total dated {eves[0].item():%A %Y-%m-%d} could be for the week that ends or starts then, and the "
            f"setting week_start is {settings.week_start}. If the rows are single days, send grain=day."
        )
        dated_by = inquiry.choose("dated_by", doubt, {"end": "the week ends then", "start": "it starts then"})
    shift = {"start": 3, "end": -3, None: 0}[dated_by] if calendar.period == "week" else 0
    starts = calendar.start(calendar.number(days + shift))
    if (moved := np.flatnonzero(starts != days)).size:
        day, start = days[moved[0]].item(), starts[moved[0]].item()
        advice = " If that is wrong, send dated_by or change week_start." if calendar.period == "week" else ""
        inquiry.notes.append(
            f"Each total was moved to the first day of its {calendar.period}: "
            f"{day:%A %Y-%m-%d} to {start:%A %Y-%m-%d}, for one.{advice}"
        )
    return starts


def _refuse_two_dates(rows: pl.DataFrame, days: Dates, starts: Dates, calendar: Calendar) -> None:
    dated = rows.group_by("location", "date").agg(pl.min("row")).sort("date")
    dated = dated.with_columns(period=pl.col("date").replace_strict(pl.Series(days), pl.Series(starts)))
    refuse_rows(
        dated,
        ~pl.struct("location", "period").is_first_distinct(),
        f"{{date}} is a second date in the {calendar.period} of {{period}}, so these are not its totals.",
        "Send grain=day, or change the setting period.",
        field="grain",
        kind=WrongCalendar,
    )
