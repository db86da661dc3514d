"""Each recipe's keys. They stand apart from the recipes so that a mistake is named before PyTorch loads."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from inkmill.engine.config import EngineConfig, Settings

type Kind = Literal["illustrator", "characters"]
type Label = Literal["sketch", "colors"]
type Space = Literal["rgb", "hsv", "oklab"]  # In which a pixel's nearest colour is found.
type Share = Annotated[float, Field(ge=0, le=1)]
type Decay = Annotated[float, Field(ge=0, lt=1)]
type MissGanGenerator = Literal["missgan", "ganilla", "stargan2"]

FULL_WIDTH = 512  # Of the papers' widest layers.
type MissGanWidth = Annotated[int, Field(ge=64, le=FULL_WIDTH, multiple_of=64)]


def _power_of_two(size: int) -> int:
    if size.bit_count() != 1:
        raise ValueError("it must be a power of two, such as 128")
    return size


type Side = Annotated[int, Field(ge=32, le=512), AfterValidator(_power_of_two)]


class _RecipeConfig(EngineConfig):
    needs_efficientnet: ClassVar[bool] = False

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
    fourier: NonNegativeFloat = 0  # Not the paper's, but its future work.


class MissGanConfig(_RecipeConfig):
    recipe: Literal["missgan"] = "missgan"
    steps: PositiveInt | None = 2_000_000
    generator: MissGanGenerator = "missgan"
    size: Annotated[int, Field(ge=64, le=512), AfterValidator(_power_of_two)] = 128
    width: MissGanWidth = FULL_WIDTH
    learning_rate: PositiveFloat = 1e-5
    mapping_learning_rate: PositiveFloat = 1e-6
    weight_decay: NonNegativeFloat = 1e-4
    ema_decay: Decay = 0.999
    diversity_steps: PositiveInt = 100_000
    weights: MissGanWeights = MissGanWeights()

    @property
    def needs_vgg(self) -> bool:
        return self.weights.feature > 0 or self.weights.fourier > 0


class QuickWeights(Settings):
    adversarial: NonNegativeFloat = 0.6
    statistics: NonNegativeFloat = 7
    signature: NonNegativeFloat = 0.7
    content: NonNegativeFloat = 14
    fourier: NonNegativeFloat = 0
    colour: NonNegativeFloat = 3
    range: NonNegativeFloat = 2


class QuickConfig(_RecipeConfig):
    needs_efficientnet = True

    recipe: Literal["quick"] = "quick"
    minutes: PositiveFloat | None = 10
    batch: PositiveInt = 2
    size: Annotated[int, Field(ge=32, le=512)] = 128  # The shorter side that pictures are scaled to.
    crop: Annotated[int, Field(ge=32, multiple_of=8)] | None = None
    small_steps: NonNegativeInt = 1000  # At the start, at half the size.
    width: Annotated[int, Field(ge=8, le=256, multiple_of=8)] = 16
    learning_rate: PositiveFloat = 2e-3
    critic_learning_rate: PositiveFloat = 1e-3
    ema_decay: Decay = 0.995
    weights: QuickWeights = QuickWeights()

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.side > self.size:
            raise ValueError(f"crop={self.crop} is larger than size={self.size}; lower crop or raise size")
        return self

    @property
    def side(self) -> int:
        """Of a training patch. Asked of a bare patch of sky, an artist's whole range would come out as blots."""
        return self.crop or self.size // 8 * 8

    @property
    def needs_vgg(self) -> bool:
        return True


def generator_widths(size: int, most: int, up_to: int) -> tuple[int, ...]:
    """At 4 px, 8 px and so on: `most` up to a side, and then half as many at each doubling."""
    return tuple(max(8, min(most, most * up_to // (4 << level))) for level in range(size.bit_length() - 2))


class _CharacterConfig(_RecipeConfig):
    size: Side = 256
    palette: str = "prismacolor:73"
    space: Space = "rgb"
    sketch: str | None = None  # `default`, or the path of HED's or PhotoSketch's weights.
    width: Annotated[int, Field(ge=8, le=512)] = 512
    latent: Annotated[int, Field(ge=8, le=512)] = 512
    learning_rate: PositiveFloat = 0.002
    encoder_learning_rate: PositiveFloat = 0.002
    ema_decay: Decay = 0.9978


class SemanticGanWeights(Settings):
    adversarial: NonNegativeFloat = 1
    r1: NonNegativeFloat = 10
    path_length: NonNegativeFloat = 2
    pair: NonNegativeFloat = 1
    feature_matching: NonNegativeFloat = 2
    cross_entropy: NonNegativeFloat = 1
    dice: NonNegativeFloat = 1
    lpips: NonNegativeFloat = 10
    mse: NonNegativeFloat = 1


class SemanticGanConfig(_CharacterConfig):
    recipe: Literal["semanticgan"] = "semanticgan"
    minutes: PositiveFloat | None = 7 * 24 * 60
    batch: PositiveInt = 16
    micro_batch: PositiveInt = 4
    label: Label | None = "sketch"
    multiplier: Annotated[int, Field(ge=1, le=4)] = 2
    mapping_layers: Annotated[int, Field(ge=1, le=8)] = 8
    mixing: Share = 0.9
    augment_target: Share = 0.6
    augment_most: Annotated[float, Field(ge=0, le=0.9)] = 0.8
    augment_images: PositiveInt = 500_000  # The fewest over which the probability can go from 0 to 1.
    weights: SemanticGanWeights = SemanticGanWeights()

    @property
    def stages(self) -> dict[str, float]:
        return {"generator": 0.8, "encoders": 0.2}

    @property
    def widths(self) -> tuple[int, ...]:
        return generator_widths(self.size, self.width, 32 * self.multiplier)

    @property
    def labels(self) -> tuple[Label, ...]:
        return (self.label,) if self.label else ()

    @property
    def needs_vgg(self) -> bool:
        return self.weights.lpips > 0


class FlatsWeights(Settings):
    adversarial: NonNegativeFloat = 1
    anchor: NonNegativeFloat = 2
    silhouette: NonNegativeFloat = 4
    purity: NonNegativeFloat = 1.5
    mse: NonNegativeFloat = 1
    finish: NonNegativeFloat = 1
    likeness: NonNegativeFloat = 10
    texture: NonNegativeFloat = 2


class FlatsConfig(_CharacterConfig):
    needs_efficientnet = True

    recipe: Literal["flats"] = "flats"
    minutes: PositiveFloat | None = 10
    batch: PositiveInt = 8
    size: Side = 128
    draft_size: Side = 64
    palette: str = "learned:64"
    space: Space = "oklab"
    sketch: str | None = "default"
    width: Annotated[int, Field(ge=32, le=512, multiple_of=32)] = 128
    latent: Annotated[int, Field(ge=40, le=512)] = 64
    finisher_width: Annotated[int, Field(ge=4, le=128, multiple_of=4)] = 16
    learning_rate: PositiveFloat = 0.001
    critic_learning_rate: PositiveFloat = 0.001
    encoder_learning_rate: PositiveFloat = 0.005
    finisher_learning_rate: PositiveFloat = 0.001
    ema_decay: Decay = 0.995
    weights: FlatsWeights = FlatsWeights()

    @model_validator(mode="after")
    def _draft_fits(self) -> Self:
        if self.draft_size > self.size:
            raise ValueError(f"draft_size={self.draft_size} is larger than size={self.size}; lower it, or raise size")
        return self

    @property
    def stages(self) -> dict[str, float]:
        return {"generator": 0.6, "encoders": 0.04, "finisher": 0.36}

    @property
    def widths(self) -> tuple[int, ...]:
        """At 4 px, 8 px and so on, up to half the draft's size."""
        return tuple(self.width * max(1, 4 - level) // 4 for level in range(self.draft_size.bit_length() - 3))

    @property
    def label(self) -> None:
        """A drafter has no label branch."""

    @property
    def labels(self) -> tuple[Label, ...]:
        return ("sketch", "colors")

    @property
    def needs_vgg(self) -> bool:
        return False


type IllustratorConfig = QuickConfig | MissGanConfig
type CharacterConfig = FlatsConfig | SemanticGanConfig
type RecipeConfig = QuickConfig | MissGanConfig | FlatsConfig | SemanticGanConfig
# Each kind's default comes first, and then its paper's.
RECIPES: dict[Kind, dict[str, type[RecipeConfig]]] = {
    "illustrator": {"quick": QuickConfig, "missgan": MissGanConfig},
    "characters": {"flats": FlatsConfig, "semanticgan": SemanticGanConfig},
}
