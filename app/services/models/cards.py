"""What is recorded of a model, and the request that makes one."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.core.calendar import Calendar
from app.core.evaluation.challenger import HeldOut, Verdict
from app.core.forecasting.models import FORECASTERS
from app.core.planning.policies import POLICIES
from app.settings import get_settings

Part = Literal["forecaster", "policy"]


def _one_of(*names: str) -> Any:
    """A Literal of names that core's tables hold, so that a new forecaster or policy needs no line here."""
    return Literal[names]


def _within_limit(horizon: int) -> int:
    if horizon > (limit := get_settings().max_horizon):
        raise ValueError(f"must be at most {limit} periods")
    return horizon


ForecasterName: Any = _one_of("auto", *FORECASTERS)
PolicyName: Any = _one_of("auto", *POLICIES)
Horizon = Annotated[int, Field(ge=1), AfterValidator(_within_limit)]
Seed = Annotated[int, Field(ge=0, lt=2**31, description="The same seed and data give the same result.")]


class TrainRequest(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"forecaster": "moving_average", "policy": "newsvendor"}]}
    )

    forecaster: ForecasterName = Field("auto", description="`auto` chooses by cost on held-out periods.")
    policy: PolicyName = Field("auto", description="`auto` chooses by cost on held-out periods.")
    horizon: Horizon | None = Field(
        None, description="Periods ahead to learn: 28 days, 13 weeks or 12 months by default."
    )
    seed: Seed = 0
    promote: Literal["if_better", "always", "never"] = Field(
        "if_better", description="`if_better` promotes unless the champion's recipe or the textbook rule is cheaper."
    )


class Artifact(BaseModel):
    part: Part
    size: int = Field(description="In bytes.")
    sha256: str


class ModelCard(BaseModel):
    """Fixed when the model is trained."""

    forecaster: str = Field(description="What was trained, with `auto` settled.")
    serves: str = Field(description="The `forecaster`, or what stands in for it where the history was too short.")
    policy: str = Field(description="`blend` where `auto` mixed several.")
    request: dict[str, Any] = Field(description="The body of the `POST /train` that made it.")
    job: int
    asked_by: str
    calendar: Calendar = Field(description="`week_start` is 0 for Monday.")
    cutoff: date = Field(description="The first day after the history that it was trained on.")
    series: int
    periods: int
    horizon: int
    seed: int
    libraries: dict[str, str] = Field(description="The versions that trained it.")
    artifacts: list[Artifact]
    choice: dict[str, Any] = Field(description="What `auto` compared, and why the winner won.")
    backtest: HeldOut | None = Field(description="Null where the history was too short to hold periods out.")
    verdict: Verdict


class ModelRecord(ModelCard):
    id: int
    created_at: datetime
    champion: bool = Field(description="Whether it is serving now.")
