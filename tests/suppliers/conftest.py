import pytest

from tests.data.conftest import Erp


@pytest.fixture
def erp(admin, engine):
    return Erp(admin, engine)
