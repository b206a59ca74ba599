import threading
import time
from itertools import count, islice

import pytest

from app.services import compute


def test_results_come_in_the_order_of_the_pieces(configure):
    configure(threads=3)
    naps = [0.03, 0.02, 0.01, 0, 0.01]
    assert list(compute.runner()(lambda nap: time.sleep(nap) or nap, naps)) == naps


def test_pieces_run_side_by_side_within_the_thread_budget(configure):
    configure(threads=3)
    meeting = threading.Barrier(3, timeout=30)

    def meet(_):
        meeting.wait()
        return threading.get_ident()

    assert len(set(compute.runner()(meet, range(12)))) == 3


def test_only_a_few_pieces_are_made_ahead_of_their_use(configure):
    configure(threads=2)
    endless = count()
    assert list(islice(compute.runner()(abs, endless), 10)) == list(range(10))
    assert next(endless) <= 10 + 4


def test_a_piece_that_fails_raises_its_own_error():
    with pytest.raises(ValueError, match="'x'"):
        list(compute.runner()(int, ["1", "x", "3"]))
