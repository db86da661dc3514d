"""A recipe small enough to reason about, with a lazy penalty and faults to order."""

import torch
from PIL import Image
from torch import nn

from inkmill.engine.config import EngineConfig
from inkmill.engine.device import Compute
from inkmill.engine.optimisers import Adam
from inkmill.engine.recipe import Assessment, Phase, Recipe
from inkmill.losses import adversarial


def plain_r1(logits, real):
    (slope,) = torch.autograd.grad(logits.sum(), real, create_graph=True)
    return slope.square().sum() / (2 * len(real))


class Toy(Recipe):
    data_digest = "toy"
    compute = Compute.choose("cpu", "float32")

    def __init__(self, poisoned=lambda step, sample: False, verdicts=(), init_seed=0, **keys):
        torch.manual_seed(init_seed)
        self.config, self.poisoned, self.verdicts = EngineConfig(batch=4, **keys), poisoned, iter(verdicts)
        self.model, self.critic = nn.Linear(2, 2), nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
        self.networks = {"model": self.model, "critic": self.critic}
        self.optimizers = {name: Adam(net.parameters(), 0.01) for name, net in self.networks.items()}
        self.phases = [
            Phase("critic", ("critic",), lambda x: {"fake": adversarial.as_fake(self.critic(self.model(x)))}),
            Phase("penalty", ("critic",), self.penalty, every=4),
            Phase("model", ("model",), lambda x: {"fooling": adversarial.as_real(self.critic(self.model(x)))}),
        ]

    def penalty(self, x):
        real = x.detach().requires_grad_()
        return {"r1": plain_r1(self.critic(real), real)}

    def batch(self, step, samples):
        return torch.tensor([[torch.nan if self.poisoned(step, i) else step % 5, i - 1.0] for i in samples])

    def weights(self, step):
        return {"fake": 1, "r1": 2, "fooling": 1}

    def ema_decay(self, step):
        return 0.75

    def assess(self, model):
        score, alarm = next(self.verdicts, (0, None))
        return Assessment(score, {}, alarm, Image.new("RGB", (1, 1)))

    def export(self, model, folder, provenance):
        folder.mkdir(exist_ok=True)
        torch.save((provenance["step"], model.state_dict()), folder / "toy.pt")
