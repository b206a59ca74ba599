import pytest

from tests.platform import shop


@pytest.fixture
def trained(admin, run_jobs):
    """An admin's client of the shop, with its sales stored and model 1 serving."""
    shop.ok(shop.upload(admin))
    shop.train(admin)
    run_jobs()
    return admin
