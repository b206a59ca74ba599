import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.conftest import scratch_database
from tests.processes import environment

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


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


def test_a_wheel_allows_only_the_procrastinate_whose_schema_is_frozen():
    [required] = [each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "procrastinate"]
    [pin] = required.specifier
    frozen = max((ROOT / "migrations" / "versions").glob("*procrastinate*.sql")).read_text()
    assert pin.operator == "=="
    assert f"procrastinate {pin.version}," in frozen.splitlines()[0]


@pytest.fixture
def checkout(tmp_path):
    """What the installer needs, as git would check it out on Windows."""
    source = tmp_path / "source"
    shutil.copytree(ROOT / "scripts", source / "scripts")
    for name in (".gitattributes", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, source)
    for command in (["init"], ["add", "."], ["checkout-index", "--all", f"--prefix={tmp_path}/clone/"]):
        subprocess.run(["git", "-c", "core.autocrlf=true", *command], cwd=source, check=True, capture_output=True)
    return tmp_path / "clone"


def test_a_clone_that_converts_line_ends_keeps_them_in_the_scripts(checkout):
    for script in ("install", "run", "test", "benchmark", "thesis"):
        assert (checkout / "scripts" / script).read_bytes().startswith(b"#!/bin/sh\n")


@pytest.mark.parametrize(("minor", "allowed"), [(10, False), (11, True), (14, True), (15, False)])
def test_the_installer_and_the_wheel_refuse_the_same_pythons(checkout, minor, allowed):
    python = checkout / "python"  # It claims to be that version, and has no venv module.
    pretence = f"import sys; sys.version_info = (3, {minor}, 0); $2"
    python.write_text(f'#!/bin/sh\n[ "$1" = -c ] && exec {sys.executable} -c "{pretence}"\n')
    python.chmod(0o755)
    ran = subprocess.run([checkout / "scripts" / "run"], env=os.environ | {"PYTHON": str(python)}, capture_output=True)
    assert ran.returncode == 1
    assert (b"python3-venv" if allowed else b"Python 3.11 to 3.14") in ran.stderr
    assert (f"3.{minor}.0" in SpecifierSet(PROJECT["requires-python"])) == allowed
