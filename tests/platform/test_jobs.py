"""The rules of attempts, in one process. test_faults.py tries them on real workers."""

import pytest
import sqlalchemy as sa

from app.errors import InvalidInput
from app.services import jobs
from app.services.admin import job_runner, keys
from app.store import queue
from app.store.paging import Window
from app.store.tables import platform


@pytest.fixture
def job(engine):
    with engine.begin() as db:
        return jobs.submit(db, "train", {"seed": 3}, "ann")


@pytest.fixture
def run_with(monkeypatch, run_jobs):
    """Run the queued job as work that writes a row, and then does what the test asks."""

    def run(then):
        def work(db, job, progress):
            keys.create(db, keys.KeyRequest(name="written by the job", role="viewer"))
            then(progress)
            return {"seed": job.params["seed"]}

        monkeypatch.setitem(job_runner.WORK, "train", work)
        run_jobs()

    return run


def was_kept(db):
    return "written by the job" in [key.name for key in keys.page(db, Window()).items]


def entry_of(db):
    return db.scalar(sa.select(platform.jobs.c.entry))


def test_progress_shows_while_a_job_runs_and_its_work_lands_with_its_result(job, run_with, viewer, db):
    seen = []

    def look(progress):
        progress(0.5, "Halfway")
        seen.append((viewer.get(f"/jobs/{job.id}").json(), was_kept(db)))

    run_with(look)
    [(during, kept_early)] = seen
    assert (during["status"], during["progress"], during["message"], kept_early) == ("running", 0.5, "Halfway", False)
    after = viewer.get(f"/jobs/{job.id}").json()
    assert (after["status"], after["progress"], after["result"], was_kept(db)) == ("succeeded", 1, {"seed": 3}, True)


def test_a_job_whose_request_rolls_back_is_never_queued(db):
    jobs.submit(db, "train", {}, "ann")
    db.rollback()
    assert db.scalars(sa.select(queue.entries.c.id)).all() == []


@pytest.mark.parametrize(
    ("error", "told"), [(InvalidInput("No sales.", "Upload some."), "No sales. Upload some."), (KeyError("x1"), "log")]
)
def test_a_failed_job_gives_its_reason_and_keeps_nothing(job, run_with, db, error, told):
    def fail(_):
        raise error

    run_with(fail)
    failed = jobs.get(db, job.id)
    assert (failed.status, was_kept(db)) == ("failed", False)
    assert told in failed.error
    assert "x1" not in failed.error


def test_a_job_cancelled_at_its_last_moment_keeps_nothing(job, run_with, admin, db):
    run_with(lambda _: admin.post(f"/jobs/{job.id}/cancel"))
    assert (jobs.get(db, job.id).status, was_kept(db)) == ("cancelled", False)


def test_a_cancelled_job_leaves_the_queue_and_a_finished_one_cannot_be_cancelled(job, run_with, admin, db):
    other = jobs.submit(db, "train", {}, "ann")
    db.commit()
    assert admin.post(f"/jobs/{other.id}/cancel").json()["status"] == "cancelled"
    assert len(db.scalars(sa.select(queue.entries.c.id)).all()) == 1
    run_with(lambda _: None)
    assert admin.post(f"/jobs/{job.id}/cancel").status_code == 409
    assert [found["id"] for found in admin.get("/jobs", params={"status": "cancelled"}).json()["items"]] == [other.id]


def test_a_late_result_is_dropped_once_the_job_has_gone_to_another_worker(job, run_with, engine, db):
    def presume_dead(_):
        with engine.begin() as other:
            job_runner.retry(other, entry_of(other), "Its worker went silent")

    run_with(presume_dead)
    assert (jobs.get(db, job.id).status, was_kept(db)) == ("queued", False)


def test_a_job_that_keeps_dying_ends_as_failed_with_the_cause(job, db):
    for _ in range(job_runner.MAX_ATTEMPTS):
        assert jobs.get(db, job.id).status == "queued"
        job_runner.count(db, entry_of(db))
        job_runner.retry(db, entry_of(db), "Its process was killed")
    assert jobs.get(db, job.id).status == "failed"
    assert "killed" in jobs.get(db, job.id).error


def test_recovery_requeues_only_a_job_that_has_lost_its_entry(job, db):
    first = entry_of(db)
    job_runner.recover(db)
    assert entry_of(db) == first
    db.execute(sa.delete(queue.entries))
    job_runner.recover(db)
    assert db.scalars(sa.select(queue.entries.c.id)).all() == [entry_of(db)] != [first]
