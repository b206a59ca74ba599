"""The commands that run and administer the service, as real processes."""

import os
import re
import socket
import subprocess
import sys

import pytest

from tests.processes import Service, postgres_in, reachable_folder, restock, still_running, until


def refusal(*arguments, **settings):
    done = restock(*arguments, **settings)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_help_imports_no_heavy_library():
    code = "import sys, app.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "polars", "fastapi", "sqlalchemy", "pydantic"} & set(loaded)


def test_the_api_starts_without_the_model_libraries():
    code = "import sys, app.application; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "lightgbm", "statsforecast", "distributed"} & set(loaded)


def test_a_bad_setting_is_named():
    assert "RESTOCK_THREADS" in refusal("serve", threads="many")


def test_a_bad_database_url_is_named_without_its_password(tmp_path):
    for url in ("mysql://ann:hunter2@/db", f"postgresql://ann:hunter2@/db?host={tmp_path}"):
        told = refusal("keys", "list", database_url=url)
        assert "RESTOCK_DATABASE_URL" in told
        assert "hunter2" not in told


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert f"Port {port} is in use" in refusal("serve", "--port", port, "--data-dir", tmp_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root runs Postgres as another user")
def test_a_folder_that_postgres_cannot_reach_is_refused_and_not_opened_up(tmp_path):
    before = tmp_path.stat().st_mode
    assert "cannot enter" in refusal("serve", "--port", 0, "--data-dir", tmp_path / "data")
    assert tmp_path.stat().st_mode == before


def test_a_mistyped_folder_is_not_backed_up_as_an_empty_service(tmp_path):
    assert "no database" in refusal("backup", tmp_path / "backup.zip", "--data-dir", tmp_path / "typo")
    assert list(tmp_path.iterdir()) == []


def test_keys_are_made_listed_and_revoked_from_the_command_line(database_url, client_for):
    secret = restock("keys", "create", "[red]erp", "--role", "operator", database_url=database_url).stdout.strip()
    assert client_for(secret).get("/jobs").status_code == 200
    key_id = re.search(r"(\d+) +. \[red\]erp", restock("keys", "list", database_url=database_url).stdout)[1]
    restock("keys", "revoke", key_id, database_url=database_url)
    assert client_for(secret).get("/jobs").status_code == 401


def test_two_first_starts_on_one_folder_share_one_database_and_the_last_stops_it():
    with reachable_folder() as parent:
        folder = parent / ("it's a long name, with spaces " * 4)
        first = Service("--data-dir", folder, admin_key="")
        second = Service("--data-dir", folder, "--no-worker", admin_key="")
        with first, second:
            [secret] = re.findall(r"rk_\S+", first.ready().log() + second.ready().log())
            postgres = postgres_in(folder)
            started = first.descendants()
            assert first.stop() == 0
            until(lambda: not still_running(started), 10)
            assert second.http.get("/keys", headers={"Authorization": f"Bearer {secret}"}).json()["total"] == 1
        until(lambda: not still_running([postgres]), 10)
