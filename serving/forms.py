"""The requests' fields and the replies' shapes, as `/docs` shows them. The pipelines' `options` check the limits."""

from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from inkmill.pipelines import options

Nothing = SkipJsonSchema[None]  # A form cannot hold a null, so the schema must not offer one.


def _about(description: str, within: tuple[float, float] | None = None) -> Any:
    def complete(schema: dict[str, Any]) -> None:
        if within:
            schema["minimum"], schema["maximum"] = within
        if schema.get("default") is None:  # An empty field counts as left out. Without this, `/docs` invents a value.
            schema["examples"] = [""]

    return Field(description=description, json_schema_extra=complete)


_SEEDS = (0, options.MAX_SEED)
Domain = Annotated[int, _about("The target domain of an imported illustrator.")]
Sketch = Annotated[UploadFile | Nothing, _about("A line drawing.")]
Colors = Annotated[UploadFile | Nothing, _about("A colour map: flat areas of colour.")]


class IllustrateForm(BaseModel, extra="forbid"):
    photo: Annotated[UploadFile, _about("The picture to redraw.")]
    seed: Annotated[int | Nothing, _about("A style by number. With no other style, seed 0.", _SEEDS)] = None
    reference: Annotated[UploadFile | Nothing, _about("The style of this picture.")] = None
    style: Annotated[str | Nothing, _about("An artist, from the model's `styles`.")] = None
    latent: Annotated[UploadFile | Nothing, _about("A style code from `encode`.")] = None
    blend: Annotated[str | Nothing, _about("A second artist, to mix in.")] = None
    mix: Annotated[float | Nothing, _about("The share of that second artist; 0.5 by default.", (0, 1))] = None
    strength: Annotated[float, _about("0 is the photo.", (0, 1))] = 1
    detail: Annotated[int | Nothing, _about("The longer side at which to draw.", options.DETAIL_RANGE)] = None
    size: Annotated[int | Nothing, _about("Reduce the photo's longer side to this first.", options.SIZE_RANGE)] = None
    domain: Domain = 0


class GenerateForm(BaseModel, extra="forbid"):
    seed: Annotated[int, _about("With an input, other seeds give other colours.", _SEEDS)] = 0
    sketch: Sketch = None
    colors: Colors = None
    image: Annotated[UploadFile | Nothing, _about("A picture of a character.")] = None
    latent: Annotated[UploadFile | Nothing, _about("w+ from `encode`.")] = None
    truncation: Annotated[float, _about("0 is the average character.", (0, 1))] = 1
    shift: Annotated[
        str,
        _about(
            f"Standard deviations along w's principal directions: up to {options.DIRECTIONS} numbers "
            f"from -{options.MAX_SHIFT} to {options.MAX_SHIFT}, as in `1.5,0,-2`."
        ),
    ] = ""
    steps: Annotated[int, _about("Steps of refining towards the inputs.", (0, options.MAX_STEPS))] = 0
    objective: Annotated[options.Objective | Nothing, _about("By default, relabel unless there is an image.")] = None
    start: Annotated[options.Start, _about("Refine the encoder's answer, or the seed's w+.")] = "encoder"


class RefineForm(GenerateForm):
    steps: Annotated[int, _about("Steps of refining towards the inputs.", (1, options.MAX_STEPS))] = 100


class EncodeForm(BaseModel, extra="forbid"):
    image: Annotated[UploadFile | Nothing, _about("A picture.")] = None
    sketch: Sketch = None
    colors: Colors = None
    domain: Domain = 0


class TraceForm(BaseModel, extra="forbid"):
    image: Annotated[UploadFile, _about("A picture of a character.")]
    layer: Annotated[options.Layer, _about("Its lines, or its colour map.")] = "sketch"
    sketch: Annotated[
        UploadFile | Nothing, _about("For a colour map with one colour in each of these lines' areas.")
    ] = None


FORMS: dict[str, type[BaseModel]] = {
    "illustrate": IllustrateForm,
    "generate": GenerateForm,
    "refine": RefineForm,
    "encode": EncodeForm,
    "trace": TraceForm,
}
FILES = ("photo", "reference", "latent", "image", "sketch", "colors")


class Described(BaseModel):
    name: str = Field(description="What requests call it.")
    version: str = Field(description="The registry's number, or else the start of the weights' hash.")
    registered: str | Nothing = Field(None, description="Its name in the registry, if it is from there.")
    architecture: dict[str, Any]


class DescribedIllustrator(Described):
    kind: Literal["illustrator"]
    styles: list[str]
    domains: int


class DescribedCharacters(Described):
    kind: Literal["characters"]
    size: int = Field(description="The side of its pictures.")
    inputs: list[str]
    combines: bool = Field(description="Whether it follows several inputs at once.")
    palette: list[str]


class Models(BaseModel):
    models: list[DescribedIllustrator | DescribedCharacters]


class Health(BaseModel):
    status: Literal["ok"] = "ok"
