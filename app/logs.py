"""Logs as one JSON object a line on standard error. JSON escapes users' text, so it cannot forge a line."""

import json
import logging
from datetime import UTC, datetime

from asgi_correlation_id import correlation_id


class JsonFormatter(logging.Formatter):
    """Pass further members as `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": correlation_id.get(),
            "error": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None}, default=str)


def configure(level: str) -> None:
    """Log Restock's own events from `level` up, and libraries' from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=max(logging.WARNING, logging.getLevelName(level.upper())), force=True)
    logging.getLogger("app").setLevel(level.upper())
    logging.captureWarnings(True)
