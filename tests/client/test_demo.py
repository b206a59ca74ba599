import re
import tempfile
from pathlib import Path

import httpx
import psutil

from tests.processes import ADMIN_KEY, Process, free_port, still_running, until


def test_the_demo_prints_orders_and_serves_them_from_a_folder_that_it_deletes(tmp_path):
    users = {"database_url": f"postgresql://127.0.0.1:{free_port()}/real", "data_dir": tmp_path / "real"}
    with Process("demo", "--port", 0, "--series", 12, **users) as demo:
        until(lambda: "Admin key" in demo.log() or demo.process.poll() is not None, 180)
        printed = demo.log()
        assert "generated" in printed
        assert re.search(r"Run 6 for .*: order [1-9]\d* units on \d+ of 12 lines", printed)
        assert re.search(r"Saving over the textbook rule: -?\d+\.\d%", printed)

        url, key = re.search(r"RESTOCK_URL=(\S+) RESTOCK_KEY=(\S+)", printed).groups()
        with httpx.Client(base_url=url, trust_env=False) as http:
            lines = http.get("/orders/1", headers={"Authorization": f"Bearer {key}"}).json()["lines"]
            assert {line["location"] for line in lines} == {"Demo store 1"}
            assert http.get("/orders/1", headers={"Authorization": f"Bearer {ADMIN_KEY}"}).status_code == 401

        family = demo.descendants()
        folder = Path(psutil.Process(family[0].pid).environ()["RESTOCK_DATA_DIR"])
        family.append(psutil.Process(int((folder / "postgres" / "postmaster.pid").read_text().split()[0])))
        assert folder.parent == Path(tempfile.gettempdir())
        assert demo.stop() == 0
    until(lambda: not still_running(family), 30)
    assert not folder.exists()
    assert not (tmp_path / "real").exists()
