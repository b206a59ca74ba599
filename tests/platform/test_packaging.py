import subprocess
import sys
import zipfile
from pathlib import Path

from tests.conftest import scratch_database
from tests.processes import environment

ROOT = Path(__file__).parents[2]


def test_a_wheel_holds_the_pages_and_migrates_a_database_away_from_the_checkout(tmp_path, postgres_url):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        files = [path for path in (ROOT / "app").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        assert {str(path.relative_to(ROOT)) for path in files} <= set(wheel.namelist())
        wheel.extractall(tmp_path)
    with scratch_database(postgres_url) as (_, url):
        command = [sys.executable, "-m", "app.cli.main", "keys", "create", "erp"]  # -m prefers the current folder
        made = subprocess.run(command, cwd=tmp_path, env=environment(database_url=url), capture_output=True, text=True)
    assert made.stdout.startswith("rk_"), made.stderr
