"""kill -9 the API, a worker, a job or Postgres at random moments, and check that nothing is lost, partial or doubled.

Run it from the checkout: `.venv/bin/python -m scripts.kill_test [--kills 200] [--seed 0] [--period day]`.
"""

import argparse
import multiprocessing
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil

from app.cli.main import cli
from app.services.plans import stored
from app.store import postgres
from tests.platform import shop
from tests.processes import ADMIN_KEY, environment, free_port, postgres_in, reachable_folder, still_running, until

VICTIMS = {"api": 7, "postgres": 7, "job": 3, "worker": 3}
SKUS = [*shop.SKUS, *map(str, range(100, 137))]
TABLES = {  # a row of each, by a name that no other row has
    "/items": lambda name: {"sku": name, "unit_cost": 1},
    "/suppliers": lambda name: {"supplier": name, "order_cost": 10},
    "/suppliers/closures": lambda name: {"supplier": name, "start": "2024-08-01", "end": "2024-08-20"},
    "/events": lambda name: {"name": name, "date": "2024-03-01"},
    "/receipts": lambda name: {"sku": name, "order_date": "2024-01-02", "received_date": "2024-01-09", "quantity": 1},
}
JOBS = {
    "/train": shop.RECIPE,
    "/backtests": {
        "forecasters": ["moving_average"],
        "policies": ["newsvendor"],
        "scenarios": ["strict"],
        "periods": 4,
    },
}

# Commands are forked from a process that has imported the application, which makes a restart cheap.
forks = multiprocessing.get_context("forkserver")


def run_command(arguments, settings):
    os.environ.update(environment(**settings))
    stored.AT_ONCE = 0  # so that even this small shop's plan is a job
    cli(arguments)


class Trial:
    def __init__(self, folder, url, seed):
        self.folder, self.random, self.tally = folder, random.Random(seed), Counter()
        port = free_port()
        self.commands = {"api": ["serve", "--no-worker", "--port", str(port)], "worker": ["worker"]}
        self.settings = {"database_url": url, "worker_timeout_seconds": 3, "log_level": "warning"}
        self.running, self.jobs, self.runs, self.plans = {}, set(), {}, []
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)

    def start(self, name):
        self.running[name] = forks.Process(target=run_command, args=(self.commands[name], self.settings))
        self.running[name].start()

    def stop(self):
        for process in self.running.values():
            process.terminate()
            process.join()

    def prepare(self, period):
        """Get a champion, and time a job and the requests, so that kills can be aimed to fall within them."""
        for name in self.commands:
            self.start(name)
        until(lambda: self.http.get("/health").is_success)
        shop.set_up(self.http, period)
        shop.ok(shop.upload(self.http, shop.sales(skus=SKUS)))
        for number in range(3):
            shop.train(self.http)
            self.wait_for_job_to_start()
            began = time.perf_counter()
            self.check_jobs()
            self.job_seconds = time.perf_counter() - began
            self.round(-1 - number, None)

    def round(self, number, victim):
        """Kill the victim while two uploads, a call for orders and perhaps a job are under way. Check them all."""
        location = f"shop {number}"
        sales = shop.sales(range(-8, 0), location, SKUS[:3])
        path = self.random.choice(list(TABLES))
        rows, before = [TABLES[path](f"{location} {k}") for k in range(3)], shop.count(self.http, path)
        calls = [
            lambda: self.http.post(path, json={"rows": rows}),
            lambda: shop.upload(self.http, sales),
            lambda: shop.order(self.http, on_hand=number + 4, key=location if number % 2 else None, skus=SKUS, model=1),
        ]
        if victim in ("job", "worker") or (victim == "postgres" and number % 3 == 0):
            self.start_job()
        began = time.perf_counter()
        with ThreadPoolExecutor() as pool:
            # Without a key, a repeat is the same run only on the same data, so the uploads must be over first.
            replies = [pool.submit(acknowledged, call) for call in (calls if number % 2 else calls[:2])]
            if number % 2 == 0:
                replies.append(pool.submit(lambda: all(r.result() for r in replies[:2]) and acknowledged(calls[2])))
            if victim:
                time.sleep(
                    self.random.uniform(0, self.job_seconds if victim in ("job", "worker") else self.request_seconds)
                )
                self.kill(victim)
        if not victim:
            self.request_seconds = time.perf_counter() - began
        listed, uploaded, ordered = (reply.result() for reply in replies)
        until(lambda: self.http.get("/health").is_success)

        whole = len(sales["rows"])
        assert shop.stored_sales(self.http, location=location) in ([whole] if uploaded else [0, whole])
        assert shop.count(self.http, path) - before in ([len(rows)] if listed else [0, len(rows)])
        for upload in calls[:2]:
            shop.ok(upload())
        assert shop.count(self.http, path) - before == len(rows)
        assert shop.stored_sales(self.http, location=location) == whole
        self.runs[number] = run = until(lambda: acknowledged(calls[2]))
        assert not ordered or ordered == run
        assert shop.count(self.http, "/orders") == len(self.runs)
        self.check_jobs()
        self.tally.update(
            {"uploads cut off": (not uploaded) + (not listed), "order calls cut off or never made": not ordered}
        )

    def kill(self, victim):
        if victim == "postgres":
            main = postgres_in(self.folder)
            doomed = [main, *main.children()]  # All at once, as a crash of the machine would.
        elif victim == "job":
            helpers = psutil.Process(self.running["worker"].pid).children()
            doomed = [job for helper in still_running(helpers) for job in helper.children()]
        else:
            doomed = [psutil.Process(self.running[victim].pid)]
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if victim in self.running:
            self.running[victim].join()
            self.start(victim)
        self.tally[f"kills of {victim}"] += bool(doomed)
        self.tally["kills"] += bool(doomed)

    def start_job(self):
        """A training, a backtest, or the forward plan of the latest run."""
        if path := self.random.choice([*JOBS, None]):
            job = shop.ok(self.http.post(path, json=JOBS[path]))
        else:
            self.plans.append(f"/orders/{list(self.runs.values())[-1]['id']}/plan")
            job = shop.ok(self.http.get(self.plans[-1]))
        self.jobs.add(job["id"])
        self.wait_for_job_to_start()

    def wait_for_job_to_start(self):
        until(lambda: shop.ok(self.http.get("/status"))["jobs_queued"] == 0)

    def check_jobs(self):
        """Every acknowledged job is there and succeeds, with one model or report each."""

        def all_ended():
            jobs = shop.ok(self.http.get("/jobs", params={"limit": 10_000}))["items"]
            return jobs if all(job["finished_at"] for job in jobs) else None

        jobs = until(all_ended)
        assert self.jobs <= {job["id"] for job in jobs}
        assert {job["status"] for job in jobs} == {"succeeded"}, [job["error"] for job in jobs if job["error"]]
        kinds = Counter(job["kind"] for job in jobs)
        assert (shop.count(self.http, "/models"), shop.count(self.http, "/backtests")) == (
            kinds["train"],
            kinds["backtest"],
        )
        self.tally["jobs started again"] = sum(job["attempts"] > 1 for job in jobs)

    def check_nothing_was_lost_since(self):
        """A plan is not kept for good, but must be whole whenever it is given."""
        for path in self.plans[-5:]:
            plan = until(lambda path=path: (reply := self.http.get(path)).status_code == 200 and reply.json())
            assert plan["lines"] == len(SKUS), plan
        for number, run in self.runs.items():
            stored = shop.ok(self.http.get(f"/orders/{run['id']}"))
            assert [line["quantity"] for line in stored["lines"]] == [line["quantity"] for line in run["lines"]]
            assert shop.stored_sales(self.http, location=f"shop {number}") == 8 * 3


def acknowledged(call):
    """The reply to a call that succeeded, or None if a fault cut it off."""
    with suppress(httpx.TransportError):
        reply = call()
        return None if reply.status_code in (409, 503) else shop.ok(reply)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--period", choices=["week", "day"], default="week")
    options = parser.parse_args()
    forks.set_forkserver_preload(["app.application", "app.cli.service", "app.worker.loop", "__main__"])
    with reachable_folder() as folder, postgres.embedded(folder) as url:
        trial = Trial(folder, url, options.seed)
        try:
            trial.prepare(options.period)
            while trial.tally["kills"] < options.kills:
                trial.round(len(trial.runs), *trial.random.choices(list(VICTIMS), VICTIMS.values()))
            trial.check_nothing_was_lost_since()
        finally:
            trial.stop()
            print(dict(sorted(trial.tally.items())))
    print("Nothing acknowledged was lost, nothing landed in part, and nothing was doubled.")


if __name__ == "__main__":
    main()
