import threading
import time
from concurrent.futures import ThreadPoolExecutor

from app.api.turns import Turns


def test_short_calls_do_not_overlap():
    turns, steps = Turns(60), []

    def call(number):
        with turns.take():
            steps.append(number)
            time.sleep(0.005)
            steps.append(number)

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(call, range(16)))
    assert steps[::2] == steps[1::2] and len(steps) == 32


def test_a_call_that_waits_holds_up_no_other():
    turns, together = Turns(0.01), threading.Barrier(4, timeout=30)

    def call(_):
        with turns.take():
            return together.wait()

    with ThreadPoolExecutor(4) as callers:
        assert sorted(callers.map(call, range(4))) == [0, 1, 2, 3]
