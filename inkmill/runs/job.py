"""What the Ray application is asked to train. It is kept in the run's folder."""

from typing import Annotated, Self

from pydantic import BaseModel, Field

from inkmill import storage
from inkmill.engine.folder import RunFolder
from inkmill.errors import InkmillError
from inkmill.hardware import WAIT_SECONDS, Allotment, Hardware
from inkmill.recipes import Materials
from inkmill.recipes.configs import RecipeConfig

_CORES_A_GPU = 4  # On a cluster, by default. A step's pictures are read by one thread.
_CORES_A_COMING_GPU = 2  # The smallest GPU machines have no more to give.


class Resources(BaseModel, frozen=True):
    """`cpus` and `gpus` are for each worker. Unset, the hardware's are shared out."""

    workers: tuple[int, int] = (1, 1)
    cpus: int | None = None
    gpus: int | None = None
    accelerator: str | None = None
    wait_seconds: float = WAIT_SECONDS

    @property
    def workers_as_typed(self) -> str:
        return "-".join(map(str, dict.fromkeys(self.workers)))

    def require_fit(self, config: RecipeConfig) -> None:
        if (least := self.workers[0]) > config.batch:
            raise InkmillError(f"{least} workers cannot share batch={config.batch}; raise batch, or lower --workers")
        if self.accelerator and self.gpus == 0:
            raise InkmillError("--accelerator names a kind of GPU; leave it out, or leave out --gpus 0")

    def share_out(self, hardware: Hardware, config: RecipeConfig) -> Allotment:
        """A cluster that scales from zero shows no GPU, so one is asked for all the same. A machine cannot grow."""
        least, most = self.workers[0], min(self.workers[1], config.batch)
        gpus = int(bool(hardware.clustered or hardware.gpus or self.accelerator)) if self.gpus is None else self.gpus
        room = hardware.fitting(self.cpus or 1, gpus, self.accelerator)
        if not hardware.clustered:
            if room < least and (gpus or (self.cpus or 1) > 1):  # Workers of one core may take turns.
                wanted = Allotment(least, most, self.cpus or 1, gpus, self.accelerator)
                raise InkmillError(
                    f"the run needs {wanted} and this machine has {hardware}; lower --workers, --cpus or --gpus"
                )
            least = most = max(least, min(most, room))
        largest = _CORES_A_GPU if gpus and hardware.clustered else hardware.most_cores
        fits = (n for n in range(largest, 1, -1) if hardware.fitting(n, gpus, self.accelerator) >= min(most, room))
        cpus = self.cpus or (next(fits, 1) if room else _CORES_A_COMING_GPU if gpus else 1)
        return Allotment(least, most, cpus, gpus, self.accelerator, self.wait_seconds)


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
