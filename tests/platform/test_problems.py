import json
import logging

import psycopg
import pytest
import sqlalchemy as sa

from app.logs import JsonFormatter
from app.services import jobs
from app.services.admin import keys
from app.store import database


def problem(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    document = response.json()
    assert document["status"] == status
    assert all(document[member] for member in ("type", "title", "detail", "remedy"))
    return document


def test_unknown_paths_methods_and_ids_are_problems(admin):
    problem(admin.get("/nowhere"), 404)
    problem(admin.put("/keys"), 405)
    problem(admin.get("/jobs/7"), 404)
    assert problem(admin.get(f"/jobs/{2**70}"), 422)["field"] == "id"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b'{"name": "a", "role": "king"}', "role"),
        (b'{"name": "a", "role": "admin", "rol": 1}', "rol"),
        (b'{"role": "admin"}', "name"),
        (b'{"name": NaN}', None),
        (b'{"name": "\\ud800", "role": "admin"}', None),
        (b'{"name": "a\\u0000", "role": "admin"}', None),
        (b"\xff{", None),
    ],
)
def test_a_bad_body_gets_422_with_the_field(admin, body, field):
    response = admin.post("/keys", content=body, headers={"Content-Type": "application/json"})
    assert problem(response, 422).get("field") == field


@pytest.mark.parametrize("path", ["/train", "/orders"])
def test_broken_json_gets_422_with_the_place(admin, path):
    response = admin.post(path, content=b'{"a": }', headers={"Content-Type": "application/json"})
    assert problem(response, 422)["detail"].endswith(" 7.")


@pytest.mark.parametrize("content_type", ["", "application/x-www-form-urlencoded"])
def test_json_is_read_as_curl_sends_it_by_default(admin, content_type):
    response = admin.post("/keys", content=b'{"name": "a", "role": "viewer"}', headers={"Content-Type": content_type})
    assert response.status_code == 201


def test_an_unexpected_error_gives_the_request_id_and_no_detail(admin, monkeypatch):
    monkeypatch.setattr(jobs, "get", lambda *_: {}["private"])
    response = admin.get("/jobs/1", headers={"X-Request-ID": "weekly-7"})
    assert "weekly-7" in problem(response, 500)["remedy"]
    assert "private" not in response.text


def test_a_write_that_fails_at_commit_is_not_acknowledged(admin, engine):
    @sa.event.listens_for(engine, "commit")
    def run_out_of_disk(_):
        raise psycopg.errors.DiskFull

    response = admin.post("/keys", json={"name": "a", "role": "viewer"})
    assert "disk is full" in problem(response, 507)["detail"]


def test_a_database_that_is_away_gives_503_with_retry_after(app, admin, client, tmp_path):
    app.state.engine = database.create_engine(f"host={tmp_path}")
    for response in (admin.get("/jobs"), client.get("/health")):
        problem(response, 503)
        assert int(response.headers["Retry-After"]) > 0
        assert str(tmp_path) not in response.text


def test_a_log_line_is_one_json_object_whatever_the_users_text(db, client_for, caplog):
    name = 'a"}\n{"level": "error'
    secret = keys.create(db, keys.KeyRequest(name=name, role="viewer")).key
    db.commit()
    caplog.set_level(logging.INFO, "app")
    caplog.handler.setFormatter(JsonFormatter())
    response = client_for(secret).get("/jobs", headers={"X-Request-ID": "not plain!"})
    line = json.loads(caplog.text)
    assert (line["caller"], line["path"], line["status"]) == (name, "/jobs", 200)
    assert line["request_id"] == response.headers["X-Request-ID"] != "not plain!"
