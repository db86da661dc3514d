"""The keys that every recipe has."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from inkmill.errors import InkmillError

type Precision = Literal["auto", "float32", "bfloat16", "float16"]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def flat(self) -> dict[str, Any]:
        """Values by dotted key: the form that overrides, checkpoints and MLflow's parameters share."""
        values: dict[str, Any] = {}
        for name, value in self:
            nested = value.flat() if isinstance(value, Settings) else {"": value}
            values |= {f"{name}.{key}".rstrip("."): leaf for key, leaf in nested.items()}
        return values


class EngineConfig(Settings):
    # The run ends with whichever budget is spent first.
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    batch: PositiveInt = 1  # Over all workers.
    micro_batch: PositiveInt = 16  # The most pictures that one worker holds gradients for at once.
    precision: Precision = "auto"
    checkpoint_minutes: PositiveFloat = 2
    patience_steps: PositiveInt = 20  # How many non-finite updates in a row end the run.
    assessments: PositiveInt = 10  # Over the budget.
    assess_steps: PositiveInt = 50  # The fewest between two.

    @property
    def stages(self) -> dict[str, float]:
        """What is trained in turn, with its share of the minutes. A run of one stage leaves it unnamed."""
        return {"": 1}

    def of_stage(self, stage: str) -> Self:
        share = self.stages[stage]
        own = {"minutes": self.minutes and self.minutes * share, "assessments": max(1, round(self.assessments * share))}
        return self.model_copy(update=own)

    def progress(self, steps: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        return max(steps / self.steps if self.steps else 0, seconds / 60 / self.minutes if self.minutes else 0)


# What a resumed run may change. Every other key defines the model that the checkpoint holds.
FREE_ON_RESUME = frozenset(
    {
        "steps",
        "minutes",
        "micro_batch",
        "precision",
        "checkpoint_minutes",
        "patience_steps",
        "assessments",
        "assess_steps",
    }
)


def require_same_run(before: dict[str, Any], now: dict[str, Any], data_before: str, data_now: str) -> None:
    changed = [key for key in now if key not in FREE_ON_RESUME and before.get(key) != now[key]]
    if changed:
        keys = ["recipe"] if "recipe" in changed else changed
        differences = ", ".join(f"{key}={before.get(key)} (now {now[key]})" for key in keys)
        raise InkmillError(f"the run began with {differences}; resume with the same settings, or choose another --name")
    if data_before != data_now:
        raise InkmillError("the run began with other pictures; resume with the same ones, or choose another --name")
