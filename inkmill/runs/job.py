"""What the Ray application is asked to train. It is kept in the run's folder."""

from typing import Annotated, Self

from pydantic import BaseModel, Field

from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.recipes import Materials
from inkmill.recipes.configs import RecipeConfig


class Resources(BaseModel, frozen=True):
    """`cpus` and `gpus` are for each worker. Unset, the machine's are shared out."""

    workers: int = 1
    cpus: int | None = None
    gpus: int | None = None

    def require_fit(self, config: RecipeConfig) -> None:
        if self.workers > config.batch:
            raise InkmillError(
                f"{self.workers} workers cannot share batch={config.batch}; raise batch, or lower --workers"
            )


class Job(BaseModel, frozen=True):
    name: str
    config: Annotated[RecipeConfig, Field(discriminator="recipe")]
    materials: Materials
    data_digest: str
    resources: Resources
    run_id: str | None = None  # MLflow's.

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        return cls.model_validate_json(folder.job.read_bytes())

    def write(self, folder: RunFolder) -> None:
        storage.write_json(folder.job, self)
