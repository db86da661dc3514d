"""Each recipe's keys. They stand apart from the recipes so that a mistake is named before PyTorch loads."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from inkmill.engine.config import EngineConfig, Settings

type Decay = Annotated[float, Field(ge=0, lt=1)]
type MissGanGenerator = Literal["missgan", "ganilla", "stargan2"]


def _power_of_two(size: int) -> int:
    if size.bit_count() != 1:
        raise ValueError("it must be a power of two, such as 128")
    return size


class _IllustratorConfig(EngineConfig):
    vgg: str = "timm/vgg16.tv_in1k"  # A name on huggingface.co, or a folder that holds model.safetensors.

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if not (self.steps or self.minutes):
            raise ValueError("the run has no budget; set --minutes or --steps")
        return self


class MissGanWeights(Settings):
    """The λ of the paper's equation 3."""

    adversarial: NonNegativeFloat = 1
    r1: NonNegativeFloat = 1
    style: NonNegativeFloat = 1
    diversity: NonNegativeFloat = 1
    cycle: NonNegativeFloat = 1
    feature: NonNegativeFloat = 1
    style_aware_content: NonNegativeFloat = 0


class MissGanConfig(_IllustratorConfig):
    recipe: Literal["missgan"] = "missgan"
    steps: PositiveInt | None = 2_000_000
    generator: MissGanGenerator = "missgan"
    size: Annotated[int, Field(ge=64, le=512), AfterValidator(_power_of_two)] = 128
    learning_rate: PositiveFloat = 1e-5
    mapping_learning_rate: PositiveFloat = 1e-6
    weight_decay: NonNegativeFloat = 1e-4
    ema_decay: Decay = 0.999
    diversity_steps: PositiveInt = 100_000
    weights: MissGanWeights = MissGanWeights()

    @property
    def needs_vgg(self) -> bool:
        return self.weights.feature > 0


class QuickWeights(Settings):
    adversarial: NonNegativeFloat = 1
    statistics: NonNegativeFloat = 0.8
    content: NonNegativeFloat = 0.3
    colour: NonNegativeFloat = 2.5
    range: NonNegativeFloat = 2


class QuickConfig(_IllustratorConfig):
    recipe: Literal["quick"] = "quick"
    minutes: PositiveFloat | None = 10
    batch: PositiveInt = 4
    size: Annotated[int, Field(ge=32, le=512)] = 192  # The shorter side that pictures are scaled to.
    crop: Annotated[int, Field(ge=32, multiple_of=8)] = 64
    width: Annotated[int, Field(ge=8, le=256, multiple_of=8)] = 24
    learning_rate: PositiveFloat = 1e-3
    critic_learning_rate: PositiveFloat = 1e-3
    ema_decay: Decay = 0.995
    weights: QuickWeights = QuickWeights()

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.crop > self.size:
            raise ValueError(f"crop={self.crop} is larger than size={self.size}; lower crop or raise size")
        return self

    @property
    def needs_vgg(self) -> bool:
        return True


type IllustratorConfig = QuickConfig | MissGanConfig
RECIPES: dict[str, type[IllustratorConfig]] = {"quick": QuickConfig, "missgan": MissGanConfig}
