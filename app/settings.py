"""How this installation runs, from RESTOCK_* environment variables. Business settings are in the database."""

import os
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.errors import CannotStart

MIB = 2**20
MODEL_LIBRARIES = ("lightgbm", "torch")
"""They take seconds to import. With `preload`, that happens in the background after a start, not at first use."""


def default_data_dir() -> Path:
    """Root's Postgres runs as another user, who could not reach root's home."""
    if os.geteuid() == 0:
        return Path("/var/lib/restock")
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "restock"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RESTOCK_", env_ignore_empty=True)

    database_url: str | None = Field(None, repr=False)
    data_dir: Path = Field(default_factory=default_data_dir)
    admin_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    dask_scheduler: str | None = None
    threads: PositiveInt = Field(default_factory=lambda: len(os.sched_getaffinity(0)))
    preload: bool = True
    worker_timeout_seconds: PositiveFloat = 30

    max_body_bytes: PositiveInt = 1024 * MIB
    max_unpacked_bytes: PositiveInt = 2048 * MIB
    max_rows: PositiveInt = 50_000_000
    max_series: PositiveInt = 2_000_000
    max_span_days: PositiveInt = 30 * 366
    max_horizon: PositiveInt = 156
    max_queued_jobs: PositiveInt = 20

    keep_runs_days: PositiveInt = 730
    keep_models_days: PositiveInt = 180
    keep_undo_days: PositiveInt = 30


@cache
def get_settings() -> Settings:
    """The environment's settings, read once."""
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        name = f"RESTOCK_{fault['loc'][0]}".upper()
        raise CannotStart(f"{name} is not valid: {fault['msg']}.", "Correct it or unset it.") from None
