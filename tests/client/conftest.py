import pytest

from tests.processes import Service


@pytest.fixture(scope="module")
def service(new_database):
    """A real service for a whole module, whose tests build on each other's data."""
    with new_database() as url, Service(database_url=url) as service:
        yield service.ready()
