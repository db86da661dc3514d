"""The pictures that each kind of model is trained on, from the user's folders to what the workers read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Self

from inkmill import storage
from inkmill.datasets.dataset import joint_digest
from inkmill.datasets.prepare import open_or_prepare
from inkmill.datasets.sources import require_source
from inkmill.events import Watcher
from inkmill.places import Place
from inkmill.recipes.configs import Kind, Label, RecipeConfig

type Prepared = tuple[tuple[Place, ...], str]  # The folders, and their digest.
LABELS = ("sketches", "colors")  # The options whose files are read as they are, and not prepared.


@dataclass(frozen=True)
class IllustratorData:
    kind: ClassVar[Kind] = "illustrator"
    photos: Place
    art: Place

    def check(self, config: RecipeConfig) -> None:
        require_source(self.photos)
        require_source(self.art)

    def prepare(self, config: RecipeConfig, watch: Watcher) -> Prepared:
        photos, art = (open_or_prepare(source, config.size, watch) for source in (self.photos, self.art))
        return (photos.folder, art.folder), joint_digest(photos, art)

    def options(self) -> dict[str, Place]:
        return {"photos": self.photos, "art": self.art}


@dataclass(frozen=True)
class CharacterData:
    kind: ClassVar[Kind] = "characters"
    images: Place
    unlabelled: Place | None = None
    labels: Mapping[Label, Place] = field(default_factory=dict)  # The user's own.

    @classmethod
    def of(
        cls, images: Place, unlabelled: Place | None = None, sketches: Place | None = None, colors: Place | None = None
    ) -> Self:
        own: dict[Label, Place | None] = {"sketch": sketches, "colors": colors}
        return cls(images, unlabelled, {label: path for label, path in own.items() if path})

    def check(self, config: RecipeConfig) -> None:
        from inkmill.datasets import labelling

        for source in filter(None, (self.images, self.unlabelled, *self.labels.values())):
            require_source(source)
        assert config.recipe == "flats" or config.recipe == "semanticgan"
        labelling.check(config, self.labels)

    def prepare(self, config: RecipeConfig, watch: Watcher) -> Prepared:
        from inkmill.datasets import labelling

        assert config.recipe == "flats" or config.recipe == "semanticgan"
        images = open_or_prepare(self.images, config.size, watch)
        unlabelled = open_or_prepare(self.unlabelled, config.size, watch) if self.unlabelled else None
        cast = labelling.label(config, images, unlabelled, self.labels, watch)
        return (cast.folder,), cast.manifest.digest

    def options(self) -> dict[str, Place]:
        given = {"images": self.images, "unlabelled": self.unlabelled}
        given |= {"sketches": self.labels.get("sketch"), "colors": self.labels.get("colors")}
        return {option: source for option, source in given.items() if source}


def relocated(key: str, value: object, move: Callable[[Place], Place]) -> str | None:
    """A config value that names a file, with the file where `move` puts it. None for any other value."""
    if key not in ("palette", "sketch") or not isinstance(value, str):
        return None
    from inkmill.labels import palettes, sketchers

    if key == "sketch":
        weights = sketchers.weights_of(value)
        return str(move(weights)) if weights else None
    palettes.Spec.parse(value)
    name, count = palettes.name_and_count(value)
    if name.lower() in (*palettes.LISTS, "learned"):
        return None
    return ":".join(filter(None, [str(move(storage.typed_place(name))), count]))
