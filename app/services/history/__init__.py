"""The stored sales as models read them."""

from app.services.history.loading import (
    STALE_AFTER,
    History,
    load,
    search,
    settled,
    summary,
    with_reports,
    with_this_morning,
)
from app.store.versions import uploads_version

__all__ = [
    "STALE_AFTER",
    "History",
    "load",
    "search",
    "settled",
    "summary",
    "uploads_version",
    "with_reports",
    "with_this_morning",
]
