"""How the served forecasts have fared."""

from app.api.dependencies import Db
from app.api.routing import keyed_router
from app.core.evaluation.drift import Monitoring
from app.services.forecasts import monitoring

router = keyed_router("Monitoring")


@router.get("/monitoring")
def get_monitoring(db: Db) -> Monitoring:
    """The champion's served forecasts, scored against the sales that have arrived since. Alert on `drift`."""
    return monitoring.report(db)
