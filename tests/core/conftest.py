import pytest

from app.core.generated import generate
from app.core.training.trainer import Trainer
from tests.core.cases import weekly_terms


@pytest.fixture(scope="session")
def chain():
    return generate(120, 130, seed=1)


@pytest.fixture(scope="session")
def trainer(chain):
    """Trained on all but the chain's last 13 weeks. Fits are shared by every test that uses it."""
    return Trainer(chain.panel.cut(117), weekly_terms(120), 13)
