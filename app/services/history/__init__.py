"""The stored sales as models read them."""

from app.services.history.loading import History, load, search, summary
from app.store.versions import uploads_version, version

__all__ = ["History", "load", "search", "summary", "uploads_version", "version"]
