from contextlib import contextmanager
from zoneinfo import ZoneInfo

import pytest
from rich.progress import Progress

from app.connectors.odoo.clock import Clock
from app.connectors.odoo.connector import connect
from tests.connectors.odoo_double import DAY, OdooDouble


@pytest.fixture
def odoo():
    return OdooDouble()


@pytest.fixture
def opened(odoo, tmp_path, monkeypatch):
    """`with opened() as erp`: the connector as one sync has it."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)

    @contextmanager
    def open_(day=DAY, zone="UTC", since=None, full=False):
        with connect(odoo.http(), Progress(disable=True), Clock(day, ZoneInfo(zone)), [], since, full) as erp:
            yield erp

    return open_
