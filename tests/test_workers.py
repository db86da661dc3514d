"""Two real processes in a gloo group, against one."""

import pytest
import torch
import torch.distributed as dist

from inkmill import config, recipes, state_dicts
from inkmill.engine.device import Compute
from inkmill.engine.team import Team
from inkmill.engine.trainer import Trainer
from tests.support import NARROW
from tests.toy import Toy

# Batches of 3 fall unevenly on two workers.
SETTINGS = {"smoke": ["batch=3"], "ablation-e": ["batch=3", *NARROW]}


def gradients(preset, data, vgg, team):
    """MISS GAN's in float64: through two passes of an untrained generator, float32's rounding grows to 3%."""
    with pytest.MonkeyPatch.context() as patch:
        try:
            if preset != "smoke":
                torch.set_default_dtype(torch.float64)
                patch.setattr(torch.Tensor, "float", torch.Tensor.double)
            return _gradients(preset, data, vgg, team)
        finally:
            torch.set_default_dtype(torch.float32)


def _gradients(preset, data, vgg, team):
    keys = config.resolve("illustrator", *config.gather("illustrator", preset, None, SETTINGS[preset]))
    recipe = recipes.build(keys, recipes.Materials(data, vgg), Compute.choose("cpu", "float32"))
    trainer, found = Trainer(recipe, team), {}
    batches = trainer.batches()
    for phase in recipe.phases:
        trainer.gradients(phase, batches, trainer.recipe.weights(0))
        parameters = [parameter for name in phase.trains for parameter in recipe.networks[name].parameters()]
        found[phase.name] = torch.cat([parameter.grad.flatten() for parameter in parameters])
    return found


def worker(rank, folder, data, vgg):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    trainer = Trainer(Toy(lambda step, sample: (step, sample) == (4, 3), init_seed=rank), Team.current())
    for _ in range(10):
        trainer.step()
    found = {preset: gradients(preset, data, vgg, Team.current()) for preset in SETTINGS}
    toy = {"digest": state_dicts.digest(trainer.state()), "skipped": trainer.skipped}
    torch.save(toy | (found if rank == 0 else {}), folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def ranks(datasets, vgg, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        torch.multiprocessing.spawn(worker, (folder, [data.folder for data in datasets], vgg), nprocs=2)
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


def test_replicas_stay_equal_through_a_lazy_penalty_and_a_nan_on_one_rank(ranks):
    assert ranks[0]["digest"] == ranks[1]["digest"]
    assert ranks[0]["skipped"] == ranks[1]["skipped"] == 3


@pytest.mark.parametrize("preset", SETTINGS)
def test_two_workers_gradient_is_one_workers(preset, ranks, datasets, vgg):
    for phase, alone in gradients(preset, [data.folder for data in datasets], vgg, Team()).items():
        assert (ranks[0][preset][phase] - alone).norm() / alone.norm() < (1e-3 if preset == "smoke" else 1e-9), phase
