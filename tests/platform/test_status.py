from datetime import UTC, date, datetime

from prometheus_client.parser import text_string_to_metric_families

from tests.platform import shop


def samples(http):
    return [sample for family in text_string_to_metric_families(http.get("/metrics").text) for sample in family.samples]


def test_status_and_metrics_show_the_queue_the_champion_and_the_age_of_the_data(trained, viewer):
    shop.train(trained)
    age = (datetime.now(UTC).date() - date(2024, 4, 14)).days
    numbers = {"workers": 0, "jobs_queued": 1, "jobs_running": 0, "champion": 1, "series": 3, "data_age_days": age}
    assert viewer.get("/status").json() == numbers | {"sales_through": "2024-04-14"}
    gauges = {sample.name.removeprefix("restock_"): sample.value for sample in samples(viewer)}
    assert {name: gauges[name] for name in numbers} == numbers


def test_requests_are_counted_by_route_and_not_by_path(viewer):
    def counted():
        return {tuple(s.labels.values()): s.value for s in samples(viewer) if s.name == "restock_requests_total"}

    before = counted()
    for path in ("/jobs/71", "/jobs/72", "/no-such-thing"):
        viewer.get(path)
    after = counted()
    for labels, more in ((("GET /jobs/{id}", "404"), 2), (("other", "404"), 1)):
        assert after[labels] - before.get(labels, 0) == more
