"""The client commands against a real service."""

import json
import os
import pty
import subprocess
import sys
from contextlib import nullcontext, suppress

import httpx
import polars as pl
import pytest

from app.cli.client import display
from app.cli.client.connection import Connection
from app.core.generated import generate
from tests.processes import RESTOCK, free_port

QUICK = ("--forecaster", "moving_average", "--policy", "newsvendor")
TODAY = ("--order-date", "2026-01-05")
CHAIN = generate(20, 60)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    CHAIN.sales().write_parquet(folder / "sales.parquet")
    CHAIN.stock().with_columns(pl.col("in_transit").arr.sum()).write_csv(folder / "stock.csv")
    return folder


@pytest.fixture(scope="module")
def trained(restock, files):
    restock("import", "sales", files / "sales.parquet")
    return restock("train", *QUICK)


def test_help_imports_no_heavy_library():
    code = "import sys, app.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"httpx", "numpy", "polars", "pydantic", "sqlalchemy", "fastapi"}


def test_training_is_followed_to_its_end_with_nothing_for_cron_to_mail(trained):
    assert "Model 1 is the champion: the moving_average forecaster" in trained.stdout
    assert "Saving over the textbook rule" in trained.stdout
    assert trained.stderr == ""


def test_a_terminal_shows_a_progress_bar(service, trained):
    ours, theirs = pty.openpty()
    command = [*RESTOCK, "train", *QUICK, "--promote", "never", "--url", service.url]
    with subprocess.Popen(command, env=service.env | {"TERM": "xterm"}, stderr=theirs, stdout=subprocess.DEVNULL):
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:  # Linux ends a terminal with an error
            while block := terminal.read(4096):
                shown += block
    assert b"Waiting for a worker" in shown
    assert b"100%" in shown


def test_options_reach_the_service_and_a_dry_run_stores_nothing(restock, service, tmp_path):
    file = tmp_path / "umsatz.csv"
    file.write_text("Lager;Nr;Tag;Menge\nNord;A;03/11/2025;1,5\nNord;A;04/11/2025;2\n")
    columns = [f"--map={pair}" for pair in ("location:Lager", "sku:Nr", "date:Tag", "quantity:Menge")]
    printed = restock("import", "sales", file, *columns, "--date-order", "dmy", "--dry-run").stdout
    assert "from 2025-11-03 through 2025-11-04: 3.5 units sold" in printed
    assert "nothing was stored" in printed
    assert service.http.get("/sales", params={"location": "Nord"}).json()["total"] == 0


def test_a_refusal_exits_1_with_the_cause_and_the_remedy_on_standard_error(restock, service, tmp_path):
    file = tmp_path / "bad.csv"
    file.write_text("sku,date,quantity\nA,2025-11-03,many\n")
    problem = service.http.post("/sales", content=file.read_bytes()).json()
    result = restock("import", "sales", file, code=1)
    assert (result.stdout, result.stderr) == ("", f"{problem['detail']}\n{problem['remedy']}\n")


def test_a_service_that_is_away_exits_75(restock):
    assert "does not answer" in restock("models", code=75, RESTOCK_URL=f"http://127.0.0.1:{free_port()}").stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "named"),
    [
        (["models"], {"RESTOCK_KEY": None}, "--key"),
        (["models"], {"RESTOCK_KEY": "secret\n"}, "--key"),
        (["models"], {"RESTOCK_URL": "127.0.0.1"}, "--url"),
        (["models", "--promote"], {}, "id"),
        (["import", "sales", "absent.csv"], {}, "absent.csv"),
    ],
)
def test_a_faulty_command_line_exits_2_and_never_prints_the_key(restock, arguments, variables, named):
    message = restock(*arguments, code=2, **variables).stderr
    assert named in message
    assert "secret" not in message


def test_a_job_that_does_not_succeed_exits_1(restock, service, trained, monkeypatch):
    def cancel_instead(_seconds):
        newest = service.http.get("/jobs").json()["items"][0]
        service.http.post(f"/jobs/{newest['id']}/cancel")

    monkeypatch.setattr("app.cli.client.connection.time.sleep", cancel_instead)
    assert "ended as cancelled" in restock("train", *QUICK, code=1).stderr


def test_orders_are_shown_saved_and_not_doubled_by_a_repeat(restock, trained, files, tmp_path):
    printed = restock("orders", files / "stock.csv", *TODAY, "-o", tmp_path / "orders.csv").stdout
    run = json.loads(restock("orders", files / "stock.csv", *TODAY, "--json").stdout)
    quantities = [line["quantity"] for line in run["lines"]]
    assert f"Run {run['id']} for 2026-01-05: order {sum(quantities):,.0f} units" in printed
    assert pl.read_csv(tmp_path / "orders.csv")["quantity"].to_list() == quantities
    assert [file.name for file in tmp_path.iterdir()] == ["orders.csv"]


def test_a_failed_call_leaves_the_saved_file_as_it_was(restock, trained, tmp_path):
    (saved := tmp_path / "forecast.csv").write_text("last week's")
    restock("forecast", "--quantile", 95, "-o", saved, code=1)
    assert saved.read_text() == "last week's"
    assert "Cannot write" in restock("forecast", "-o", tmp_path / "absent" / "forecast.csv", code=1).stderr


def test_a_forecast_says_how_much_of_it_is_shown_and_saves_all(restock, trained, tmp_path):
    assert f"{display.LINES} of 20 series, 6 of 13 periods" in restock("forecast").stdout
    restock("forecast", "--horizon", 2, "--quantile", 0.8, "-o", tmp_path / "forecast.csv")
    saved = pl.read_csv(tmp_path / "forecast.csv")
    assert len(saved) == 40
    assert "q0.8" in saved.columns


def test_a_model_can_be_promoted_and_rolled_back(restock, trained):
    new = json.loads(restock("train", *QUICK, "--promote", "never", "--json").stdout)["id"]
    assert f"Model {new} is not serving" in restock("models", new).stdout
    assert f"Model {new} is the champion" in restock("models", new, "--promote").stdout
    assert "Model 1 is the champion" in restock("models", "--rollback").stdout
    assert [line.split()[0] for line in restock("models").stdout.splitlines() if "champion" in line] == ["1"]


def test_a_backtest_prints_its_costs_and_saves_its_report(restock, trained, tmp_path):
    printed = restock("backtest", *QUICK, "--windows", 1, "-o", tmp_path / "report.html").stdout
    assert "moving_average + newsvendor" in printed
    assert "smoke (partly seen)" in printed
    assert "<html" in (tmp_path / "report.html").read_text()


def test_a_setting_of_zero_is_sent(restock):
    assert "lead_time_days: 0" in restock("settings", "--lead-time-days", 0).stdout
    restock("settings", "--lead-time-days", 14)


def test_users_text_stays_text_on_a_terminal(capsys):
    display.show(lambda _: iter([display.Table([{"SKU": "[red]x[/]\x1b[2J"}], ["SKU"])]), None)
    assert "[red]x[/]\\x1b[2J" in capsys.readouterr().out


def test_receipts_are_imported_and_their_lead_times_shown(restock, tmp_path):
    file = tmp_path / "receipts.csv"
    file.write_text(
        "supplier,sku,order_date,received_date,quantity\nAcme,A,2025-01-06,2025-02-17,5\nAcme,A,2025-01-06,2024-02-17,5"
    )
    assert "Row 3" in restock("import", "receipts", file, code=1).output
    assert "1 records added" in restock("import", "receipts", file, "--skip-impossible").output
    assert "Acme default A - 42 42" in " ".join(restock("lead-times", "--by", "item").output.split())


@pytest.mark.parametrize(("status", "rides_out"), [(503, True), (404, False)])
def test_following_a_job_rides_out_a_restart_but_not_a_refusal(status, rides_out):
    done = {"id": 1, "status": "succeeded", "progress": 1, "message": "", "result": {"model": 7}}
    replies = iter([httpx.Response(status), httpx.Response(200, json=done)])
    http = httpx.Client(base_url="http://restock", transport=httpx.MockTransport(lambda _: next(replies)))
    with nullcontext() if rides_out else pytest.raises(httpx.HTTPStatusError):
        assert Connection(http).finish({"id": 1, "status": "queued"}) == {"model": 7}
