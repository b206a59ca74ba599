"""The settings page shows what a choice would do before it is saved."""

from tests.web.conftest import words_of


def test_a_choice_is_shown_before_it_is_saved_and_can_be_taken_back(signed_in, admin):
    manager, before = signed_in("admin"), admin.get("/settings").json()
    choice = {"objective": "service_level", "service_level": 0.5}
    preview = admin.post("/settings/preview", json={"service_level": 0.5}).json()

    shown = words_of(manager.send("/settings", preview="true", **choice))
    assert f"As saved {preview['now']['fill_rate']:.1%}" in shown
    assert f"With this change {preview['changed']['fill_rate']:.1%}" in shown
    assert admin.get("/settings").json() == before

    manager.send("/settings", **choice)
    assert admin.get("/settings").json()["service_level"] == 0.5
    manager.send("/settings", objective="money", service_level=0.5, holding_cost=0.2, shortage_cost=1)
    assert [admin.get("/settings").json()[name] for name in ("service_level", "holding_cost")] == [None, None]


def test_an_objective_without_its_figures_is_refused(signed_in):
    refused = signed_in("admin").send("/settings", objective="service_level")
    assert refused.status_code == 422 and "service level" in words_of(refused).lower()


def test_a_country_and_backorders_are_set_and_taken_back(signed_in, admin):
    manager = signed_in("admin")
    assert "Not a country" in words_of(manager.send("/settings", country="XX"))
    for sent, stored in ((("de-by", "backorder"), ["DE-BY", "backorder"]), (("", "lost"), [None, "lost"])):
        manager.send("/settings", country=sent[0], unmet_demand=sent[1])
        assert [admin.get("/settings").json()[name] for name in ("country", "unmet_demand")] == stored
