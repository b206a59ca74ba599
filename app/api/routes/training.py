"""The training routes."""

from app.api.routing import keyed_router

router = keyed_router("Training")
