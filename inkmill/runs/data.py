"""The pictures that each kind of model is trained on, from the user's folders to what the workers read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from inkmill.datasets.dataset import joint_digest
from inkmill.datasets.prepare import Watcher, open_or_prepare
from inkmill.datasets.sources import require_source
from inkmill.recipes.configs import Kind, Label, RecipeConfig

type Prepared = tuple[tuple[Path, ...], str]  # The folders, and their digest.


@dataclass(frozen=True)
class IllustratorData:
    kind: ClassVar[Kind] = "illustrator"
    photos: Path
    art: Path

    def check(self, config: RecipeConfig) -> None:
        require_source(self.photos)
        require_source(self.art)

    def prepare(self, config: RecipeConfig, watch: Watcher) -> Prepared:
        photos, art = (open_or_prepare(source, config.size, watch) for source in (self.photos, self.art))
        return (photos.folder, art.folder), joint_digest(photos, art)


@dataclass(frozen=True)
class CharacterData:
    kind: ClassVar[Kind] = "characters"
    images: Path
    unlabelled: Path | None = None
    labels: Mapping[Label, Path] = field(default_factory=dict)  # The user's own.

    @classmethod
    def of(
        cls, images: Path, unlabelled: Path | None = None, sketches: Path | None = None, colors: Path | None = None
    ) -> Self:
        own: dict[Label, Path | None] = {"sketch": sketches, "colors": colors}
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
