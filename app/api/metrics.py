"""Prometheus metrics."""

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from app.services.admin.status import Status

REQUESTS = Counter("restock_requests", "Requests answered.", ["route", "status"])
SECONDS = Histogram("restock_request_seconds", "Time taken to answer.", ["route"])


def exposition(status: Status) -> bytes:
    """This process's metrics, and a gauge for each number in `status`, which is the same from every process."""
    shared = CollectorRegistry()
    for name, value in status:
        if isinstance(value, int):
            Gauge(f"restock_{name}", Status.model_fields[name].description or "", registry=shared).set(value)
    return generate_latest(REGISTRY) + generate_latest(shared)
