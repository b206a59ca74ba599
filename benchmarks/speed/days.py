"""Two years of daily sales: upload, training beside mlforecast, one more day, and orders."""

import psutil

from app.core.calendar import Calendar
from app.core.generated import generate
from app.core.generated.businesses import SHELF_LIFE
from app.core.generated.days import COUNTRY
from benchmarks.figures import Bytes, Rows, timed
from benchmarks.service import new_service
from benchmarks.speed.options import Options
from benchmarks.speed.trial import Trial
from tests.processes import reachable_folder

DAYS, HELD_OUT = 730, 14
TARGETS = {
    "Train and forecast": "half of mlforecast's",
    "Memory to train and forecast": "under 4 GB",
    "Held-out error": "no more than mlforecast's",
    "/orders for all, straight after it": "under 20 s, with the day",
}
_PEER_BYTES_PER_SERIES = 400_000


def measure(series: int, options: Options) -> Rows:
    chain = generate(series, DAYS + HELD_OUT, seed=options.seed, calendar=Calendar("day"))
    assert chain.events is not None
    with new_service() as service:
        service.call("PATCH", "/settings", json={"period": "day", "country": COUNTRY})
        service.upload("/events", chain.events.write_csv())
        trial = Trial(service, chain, DAYS, options.recipe)
        with service.watch_memory() as memory:
            for step in (Trial.upload, Trial.train_and_forecast, Trial.order):
                yield from step(trial)
            service.upload("/items", chain.items.select("location", "sku", shelf_life_days=SHELF_LIFE).write_csv())
            yield "/orders for all, two in three with a shelf life", trial.seconds("/orders", trial.request())
            if "backtest" in options.rows:
                yield "Backtest", timed(service.run_job, "/backtests", {})[0]
        yield "Peak memory of any process", Bytes(memory.largest)
    if "peer" in options.rows:
        fitting = psutil.virtual_memory().available // _PEER_BYTES_PER_SERIES // 1000 * 1000
        with reachable_folder() as folder:
            yield from trial.peer(folder, min(series, options.peer_series or fitting))
