"""Champion and challenger: whether a new recipe has earned the place, by its cost on held-out periods."""

from pydantic import BaseModel, Field

from app.core.evaluation.costs import Costs, Saving, costs, saving
from app.core.inventory.simulator import Replay


class Rival(Costs):
    saving: Saving = Field(description="What the new recipe saved against this.")


class HeldOut(BaseModel):
    """The last periods of history, replayed with orders from recipes that were trained without them."""

    periods: int
    series: int
    model: Costs
    plain_rule: Rival = Field(description="The textbook safety-stock rule, tuned on the earlier periods.")
    champion: Rival | None = Field(description="Its recipe, retrained. Null with no champion or the same recipe.")


class Verdict(BaseModel):
    promoted: bool
    reason: str
    champion: int | None = Field(description="The model that was serving at the time.")


def compare(model: Replay, plain_rule: Replay, champion: Replay | None) -> HeldOut:
    def rival(replay: Replay) -> Rival:
        return Rival(**dict(costs(replay)), saving=saving(model.cost, replay.cost, model.source))

    series, periods = model.cost.shape
    return HeldOut(
        periods=periods,
        series=series,
        model=costs(model),
        plain_rule=rival(plain_rule),
        champion=rival(champion) if champion else None,
    )


def earns_promotion(held_out: HeldOut | None, newer_data: bool) -> tuple[bool, str]:
    """A difference beyond noise decides. Within noise, newer data wins, and on the same data the cheaper recipe."""
    if held_out is None or held_out.plain_rule.saving.low is None:
        return True, "There is too little history to compare costs, so the newer model wins."
    plain, champion = held_out.plain_rule, held_out.champion
    figures = f"On {held_out.periods} held-out periods it cost {held_out.model.cost:,.1f}"
    figures += f", the champion's recipe {champion.cost:,.1f}," if champion else ""
    figures += f" and the textbook rule {plain.cost:,.1f}."
    if champion and champion.saving.is_gain:
        return True, f"It is cheaper than the champion's recipe. {figures}"
    if champion and (champion.saving.is_loss or (champion.saving.amount < 0 and not newer_data)):
        return False, f"It costs more than the champion's recipe. {figures}"
    if plain.saving.is_loss:
        return False, f"It costs more than the textbook rule. {figures}"
    if champion:
        return (
            True,
            f"It is within noise of the champion's recipe, and does not fail against the textbook rule. {figures}",
        )
    return True, f"It is the champion's recipe trained again, and does not fail against the textbook rule. {figures}"
