"""Models, their artifacts and forecasts, and which of them is the champion."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from app.store.tables import metadata

# A row is written once and never updated.
models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.clock_timestamp()),
    sa.Column("card", JSONB, nullable=False),
)

artifacts = sa.Table(
    "artifacts",
    metadata,
    sa.Column("model_id", sa.BigInteger, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("part", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# Only ever added to. The last row names the champion. There is no foreign key, so that it outlives old models.
champion_changes = sa.Table(
    "champion_changes",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.clock_timestamp()),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("model", sa.BigInteger),
    sa.Column("previous", sa.BigInteger),
    sa.Column("asked_by", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
    # The champions that successive rollbacks would bring back, next first.
    sa.Column("fallbacks", JSONB, nullable=False),
)

# Derived from the rest, so these two are unlogged, and backups leave them out.
forecasts = sa.Table(
    "forecasts",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("key", sa.Text, nullable=False),  # of the code, the model and the history
    sa.Column("horizon", sa.Integer, nullable=False),
    sa.Column("uploads", sa.Text, nullable=False),  # their version
    sa.Column("arrays", JSONB, nullable=False),  # their names
    sa.UniqueConstraint("key", "horizon"),
    prefixes=["UNLOGGED"],
)

forecast_batches = sa.Table(
    "forecast_batches",
    metadata,
    sa.Column("forecast_id", sa.BigInteger, sa.ForeignKey("forecasts.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("batch", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),  # in numpy's .npy format
    prefixes=["UNLOGGED"],
)
