"""The OpenAPI document is true: its examples work, and generated requests get the replies that it describes."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from app.services import jobs
from app.services.admin import keys
from tests.platform import shop
from tests.processes import ADMIN_KEY

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
QUICK = {"forecasters": ["moving_average"], "policies": ["newsvendor"], "windows": 1}


def operations(document):
    return [(method, path, each) for path, methods in document["paths"].items() for method, each in methods.items()]


def examples_of(described, document):
    """Those given for a parameter or a body, beside its schema or in it."""
    if "example" in described:
        return [described["example"]]
    if "examples" in described:
        return [each["value"] for each in described["examples"].values()]
    schema = described["schema"].get("anyOf", [described["schema"]])[0]
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    return described["schema"].get("examples") or schema.get("examples") or schema.get("enum", [])


def test_every_call_is_described_and_its_reply_is_typed(application):
    for method, path, operation in operations(application.openapi()):
        assert operation["description"].partition("Least role")[0].strip(), (method, path)
        replies = [each for each in operation["responses"].items() if each[0].startswith("2")]
        assert len(replies) == 1 or [status for status, _ in replies] == ["200", "202"], path
        for status, reply in replies:
            assert status == "204" or reply["content"].get("application/json", {"schema": "a file"})["schema"], path


def test_every_example_works_when_sent_as_it_stands(trained, run_jobs, db):
    """Calls are made as a new user would: create, then read, then delete."""
    document = trained.get("/openapi.json").json()
    shop.ok(trained.delete("/sales", params={"since": "2024-03-18"}))  # The example's weeks.
    backtest = shop.ok(trained.post("/backtests", json=QUICK))
    shop.train(trained)
    run_jobs()
    spare_key = keys.create(db, keys.KeyRequest(name="spare", role="viewer"))
    waiting = jobs.submit(db, "train", {}, "admin")
    db.commit()
    ids = {"/backtests/{id}": backtest["id"], "/jobs/{id}/cancel": waiting.id, "/keys/{id}": spare_key.id}

    for method, path, operation in sorted(
        operations(document), key=lambda each: {"get": 1, "delete": 2}.get(each[0], 0)
    ):
        values = {"path": {}, "query": {}, "header": {}}
        for parameter in operation.get("parameters", []):
            if parameter.get("required") or parameter["schema"].get("examples"):
                values[parameter["in"]][parameter["name"]] = examples_of(parameter, document)[0]
        values["path"]["id"] = next((id for prefix, id in ids.items() if path.startswith(prefix)), 1)
        if path == "/uploads/{id}/undo":
            shop.ok(trained.post("/items?map=sku:Ware", content="Ware\nkept"))  # Leaves answers to remember.
            shop.ok(trained.post("/items", content="sku\nundone"))
            values["path"]["id"] = trained.get("/uploads").json()["items"][0]["id"]
        if path.startswith("/answers/"):
            values["path"]["id"] = trained.get("/answers").json()["items"][0]["id"]
        content = operation.get("requestBody", {}).get("content", {})
        bodies = [{"json": each} for each in examples_of(content["application/json"], document)] if content else [{}]
        assert bodies, f"{method} {path} has no example"
        if "text/csv" in content:
            bodies += [
                {"content": each, "headers": {"Content-Type": "text/csv"}}
                for each in examples_of(content["text/csv"], document)
            ]
        for body in bodies:
            response = trained.request(method, path.format(**values["path"]), params=values["query"], **body)
            assert response.is_success, (method, path, response.text)


@pytest.mark.parametrize(("mode", "period"), [("positive", "week"), ("positive", "day"), ("negative", "week")])
def test_generated_requests_find_no_server_error_and_no_mismatch_with_the_document(
    admin, run_jobs, app, mode, period, pytestconfig
):
    mode = schemathesis.GenerationMode(mode)
    shop.set_up(admin, period)
    shop.ok(shop.upload(admin))
    shop.train(admin)
    run_jobs()
    shop.ok(shop.order(admin))
    schema = schemathesis.openapi.from_asgi("/openapi.json", app)
    found = [result.ok() for result in schema.get_all_operations()]
    # What would empty the shop or lock the caller out comes last.
    found.sort(key=lambda each: (each.method in ("delete", "patch"), each.path.startswith("/keys")))
    for operation in found:
        if mode.is_negative and not (operation.body or list(operation.iter_parameters())):
            continue

        @settings(
            max_examples=pytestconfig.getoption("requests_per_call"),
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), strategies.booleans())
        def check(case, any_id):
            if case.method.upper() == "GET" and "id" in (case.path_parameters or {}) and not any_id:
                case.path_parameters["id"] = 1  # A random one would seldom get past the 404.
            case.call_and_validate(headers={"Authorization": f"Bearer {ADMIN_KEY}"}, checks=CHECKS, timeout=60)

        check()
