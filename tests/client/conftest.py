import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from tests.processes import Service


@pytest.fixture(scope="module")
def service(new_database):
    """A real service for a whole module, whose tests build on each other's data."""
    with new_database() as url, Service(database_url=url) as service:
        yield service.ready()


@pytest.fixture(scope="module")
def restock(service):
    def run(*arguments, code=0, **variables):
        env = {"RESTOCK_URL": service.url, "RESTOCK_KEY": service.key} | variables
        result = CliRunner().invoke(cli, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
