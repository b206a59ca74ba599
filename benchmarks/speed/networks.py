"""Stores and their distribution centre, ordered for in one call."""

import orjson

from app.core.generated import businesses
from benchmarks.figures import Bytes, Rows, timed
from benchmarks.service import JSON, new_service
from benchmarks.speed.options import Options
from benchmarks.speed.trial import DAY, upload_business

TARGETS = {"/orders for the stores and their centre*": "under 20 s"}


def measure(series: int, options: Options) -> Rows:
    """The first two calls each include a new forecast."""
    business = businesses.chain(series, DAY, seed=options.seed)
    with new_service() as service, service.watch_memory() as memory:
        upload_business(service, business, without_last=True)
        yield "Train", timed(service.run_job, "/train", options.recipe)[0]
        for seed, when in enumerate(("after training", "after one more week", "other stock")):
            body = orjson.dumps(business.order(seed=seed))
            if seed == 1:
                service.upload("/sales", business.chain.sales(-1).write_csv(), grain="period")
            seconds, _ = timed(service.call, "POST", "/orders", content=body, headers=JSON)
            yield f"/orders for the stores and their centre, {when}", seconds
    yield "Peak memory of any process", Bytes(memory.largest)
