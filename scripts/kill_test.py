"""kill -9 the API, a worker, a job or Postgres at random moments, and check that nothing is lost, partial or doubled.

Run it from the checkout: `.venv/bin/python -m scripts.kill_test [--kills 200] [--seed 0]`.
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
from app.store import postgres
from tests.platform import shop
from tests.processes import ADMIN_KEY, environment, free_port, postgres_in, reachable_folder, still_running, until

VICTIMS = {"api": 7, "postgres": 7, "job": 3, "worker": 3}
SKUS = [str(number) for number in range(40)]

# Commands are forked from a process that has imported the application, which makes a restart cheap.
forks = multiprocessing.get_context("forkserver")


def run_command(arguments, settings):
    os.environ.update(environment(**settings))
    cli(arguments)


class Trial:
    def __init__(self, folder, url, seed):
        self.folder, self.random, self.tally = folder, random.Random(seed), Counter()
        port = free_port()
        self.commands = {"api": ["serve", "--no-worker", "--port", str(port)], "worker": ["worker"]}
        self.settings = {"database_url": url, "worker_timeout_seconds": 3, "log_level": "warning"}
        self.running, self.jobs, self.runs = {}, set(), {}
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)

    def start(self, name):
        self.running[name] = forks.Process(target=run_command, args=(self.commands[name], self.settings))
        self.running[name].start()

    def stop(self):
        for process in self.running.values():
            process.terminate()
            process.join()

    def prepare(self):
        """Get a champion, and time a job and the requests, so that kills can be aimed to fall within them."""
        for name in self.commands:
            self.start(name)
        until(lambda: self.http.get("/health").is_success)
        shop.ok(shop.upload(self.http, shop.sales(skus=SKUS)))
        for number in range(3):
            shop.train(self.http)
            self.wait_for_job_to_start()
            began = time.perf_counter()
            self.check_jobs()
            self.job_seconds = time.perf_counter() - began
            self.round(-1 - number, None)

    def round(self, number, victim):
        """Kill the victim while an upload, a call for orders and perhaps a job are under way, then check them all."""
        location = f"shop {number}"
        sales = shop.sales(range(-8, 0), location, SKUS[:3])
        calls = [
            lambda: shop.upload(self.http, sales),
            lambda: shop.order(self.http, on_hand=number + 4, key=location if number % 2 else None, skus=SKUS, model=1),
        ]
        if victim in ("job", "worker") or (victim == "postgres" and number % 3 == 0):
            self.jobs.add(shop.train(self.http)["id"])
            self.wait_for_job_to_start()
        began = time.perf_counter()
        with ThreadPoolExecutor() as pool:
            # Without a key, a repeat is the same run only on the same data, so the upload must be over first.
            replies = [pool.submit(acknowledged, call) for call in (calls if number % 2 else calls[:1])]
            if number % 2 == 0:
                replies.append(pool.submit(lambda: replies[0].result() and acknowledged(calls[1])))
            if victim:
                time.sleep(
                    self.random.uniform(0, self.job_seconds if victim in ("job", "worker") else self.request_seconds)
                )
                self.kill(victim)
        if not victim:
            self.request_seconds = time.perf_counter() - began
        uploaded, ordered = (reply.result() for reply in replies)
        until(lambda: self.http.get("/health").is_success)

        whole = len(sales["rows"])
        assert shop.stored_sales(self.http, location=location) in ([whole] if uploaded else [0, whole])
        shop.ok(calls[0]())
        assert shop.stored_sales(self.http, location=location) == whole
        self.runs[number] = run = until(lambda: acknowledged(calls[1]))
        assert not ordered or ordered == run
        assert shop.count(self.http, "/orders") == len(self.runs)
        self.check_jobs()
        self.tally.update({"uploads cut off": not uploaded, "order calls cut off or never made": not ordered})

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

    def wait_for_job_to_start(self):
        until(lambda: shop.ok(self.http.get("/status"))["jobs_queued"] == 0)

    def check_jobs(self):
        """Every acknowledged job is there and succeeds, with one model each."""

        def all_ended():
            jobs = shop.ok(self.http.get("/jobs", params={"limit": 10_000}))["items"]
            return jobs if all(job["finished_at"] for job in jobs) else None

        jobs = until(all_ended)
        assert self.jobs <= {job["id"] for job in jobs}
        assert {job["status"] for job in jobs} == {"succeeded"}, [job["error"] for job in jobs if job["error"]]
        assert shop.count(self.http, "/models") == len(jobs)
        self.tally["jobs started again"] = sum(job["attempts"] > 1 for job in jobs)

    def check_nothing_was_lost_since(self):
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
    options = parser.parse_args()
    forks.set_forkserver_preload(["app.application", "app.cli.service", "app.worker.loop", "__main__"])
    with reachable_folder() as folder, postgres.embedded(folder) as url:
        trial = Trial(folder, url, options.seed)
        try:
            trial.prepare()
            while trial.tally["kills"] < options.kills:
                trial.round(len(trial.runs), *trial.random.choices(list(VICTIMS), VICTIMS.values()))
            trial.check_nothing_was_lost_since()
        finally:
            trial.stop()
            print(dict(sorted(trial.tally.items())))
    print("Nothing acknowledged was lost, nothing landed in part, and nothing was doubled.")


if __name__ == "__main__":
    main()
