"""The models routes."""

from app.api.routing import keyed_router

router = keyed_router("Models")
