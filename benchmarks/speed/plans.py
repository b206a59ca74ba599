"""The forward plan of 26 weeks, and stock health."""

import orjson

from app.core.generated import businesses
from benchmarks.figures import Bytes, Rows, timed
from benchmarks.service import JSON, new_service
from benchmarks.speed.options import Options
from benchmarks.speed.trial import DAY, upload_business

TARGETS = {"Plan of 26 weeks": "under 2 minutes; 10 s at 10,000", "Memory to plan, largest process": "under 3 GB"}


def measure(series: int, options: Options) -> Rows:
    """A plan is timed from the first request to its figures, through its job if it is large."""
    business = businesses.BUSINESSES[options.business](series, DAY, seed=options.seed)
    with new_service() as service:
        upload_business(service, business)
        service.run_job("/train", options.recipe)
        body = orjson.dumps(business.order())
        yield (
            "/orders for all, with suppliers' terms",
            timed(service.call, "POST", "/orders", content=body, headers=JSON)[0],
        )
        with service.watch_memory() as memory:
            yield "Plan of 26 weeks", timed(service.fetch, "/orders/1/plan", days=182)[0]
        yield "Memory to plan, largest process", Bytes(memory.largest_held)
        yield "Memory to plan, all processes", Bytes(memory.together)
        yield "Plan, for one supplier", timed(service.fetch, "/orders/1/plan", days=182, supplier="Supplier B")[0]
        yield "Stock health", timed(service.fetch, "/orders/1/health")[0]
