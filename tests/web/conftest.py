"""The pages' tests start from a small chain with a model, a backtest and a run of orders."""

import json
import re
import shutil
import threading
from html import unescape

import polars as pl
import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright
from psycopg.conninfo import conninfo_to_dict

from app.core.generated import generate
from app.services.admin import job_runner
from app.store import database
from tests.conftest import KEYS, scratch_database
from tests.processes import free_port, until

expect.set_options(timeout=30_000)

MARKUP = "<b>x</b>\"'><script>alert(1)</script>"
ORDER_DATE = "2026-01-05"
QUICK_RECIPE = {"forecaster": "moving_average", "policy": "newsvendor"}
on_empty_database = pytest.mark.parametrize("database_url", ["empty"], indirect=True)


def chain_tables():
    """Sales, items and stock of 60 series, the first of which has markup for its SKU."""
    chain = generate(60, 60)
    renamed = pl.col("sku").replace(chain.items["sku"][0], MARKUP)
    return [table.with_columns(renamed) for table in (chain.sales(), chain.items, chain.stock())]


SALES, ITEMS, STOCK = chain_tables()
LOCATION = ITEMS["location"][0]


@pytest.fixture(scope="session")
def stocked_template(new_database, application):
    with new_database() as url:
        engine = application.state.engine = database.create_engine(url)
        with TestClient(application, headers={"Authorization": f"Bearer {KEYS['admin']}"}) as api:
            api.post("/sales", content=SALES.write_csv()).raise_for_status()
            api.post("/items", content=ITEMS.write_csv()).raise_for_status()
            api.post("/train", json=QUICK_RECIPE).raise_for_status()
            recipes = {"forecasters": ["moving_average"], "policies": ["base_stock", "newsvendor"], "windows": 2}
            api.post("/backtests", json=recipes).raise_for_status()
            for entry in (1, 2):
                job_runner.run(engine, entry)
            api.post("/orders", json={"order_date": ORDER_DATE, "items": STOCK.to_dicts()}).raise_for_status()
        engine.dispose()
        yield conninfo_to_dict(url)["dbname"]


@pytest.fixture
def database_url(request, postgres_url, new_database):
    if getattr(request, "param", None) == "empty":
        with new_database() as url:
            yield url
    else:
        with scratch_database(postgres_url, request.getfixturevalue("stocked_template")) as (_, url):
            yield url


class Visitor:
    """A browser without scripts: it keeps cookies, follows redirects, and sends each form's token."""

    def __init__(self, http):
        self.http = http

    def open(self, path, **query):
        page = self.http.get(f"/app{path}", params=query or None)
        assert page.status_code == 200, words_of(page)
        return page

    def read(self, path, **query):
        return words_of(self.open(path, **query))

    def token(self):
        return hidden_fields(self.open("/sign-in"))["csrf"]

    def send(self, path, file=None, **fields):
        files = {"file": ("table.csv", file)} if file else None
        return self.http.post(f"/app{path}", data={"csrf": self.token(), **fields}, files=files)


def words_of(page):
    """The text of a page, without its markup."""
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


def hidden_fields(page):
    return dict(re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', page.text))


def figures_of(page):
    return [json.loads(text) for text in re.findall(r"data-figure='([^']+)'", page.text)]


@pytest.fixture
def visitor(client):
    """Has not signed in."""
    return Visitor(client)


@pytest.fixture
def signed_in(client_for):
    """`signed_in(role)`: a Visitor with that role's key."""

    def sign_in(role):
        visitor = Visitor(client_for(None))
        visitor.send("/sign-in", key=KEYS[role]).raise_for_status()
        return visitor

    return sign_in


@pytest.fixture
def planner(signed_in):
    return signed_in("operator")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        # Chromium takes 127.0.0.1 for secure even in the clear, so a test of cookies needs another name for it.
        yield playwright.chromium.launch(
            executable_path=program, args=["--host-resolver-rules=MAP restock.test 127.0.0.1"]
        )


@pytest.fixture
def address(app):
    server = uvicorn.Server(uvicorn.Config(app, port=free_port(), log_config=None))
    thread = threading.Thread(target=server.run)
    thread.start()
    until(lambda: server.started)
    yield f"http://127.0.0.1:{server.config.port}"
    server.should_exit = True
    thread.join()


@pytest.fixture
def page(browser, address):
    """In Chromium, signed in as an admin. A script error, or whatever the security policy blocks, fails the test."""
    with browser.new_context(base_url=address) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text) if "Content Security Policy" in line.text else None)
        page.on("request", lambda sent: None if sent.url.startswith((address, "file:")) else faults.append(sent.url))
        page.goto("/")
        expect(page.get_by_label("Key")).to_be_focused()
        page.keyboard.type(f"{KEYS['admin']}\n")
        page.wait_for_url("**/app/orders")
        yield page
    assert not faults
