"""Times a checkout of NVlabs/stylegan2-ada-pytorch: its networks and its loss class, at the paper's widths.

Its own loop needs a GPU, so a short one stands in. On a GPU, the last four sizes are in float16, as it ships.
"""

import copy
import importlib
import sys
import warnings
from unittest.mock import patch

import torch
from torch.utils import cpp_extension

from benchmarks import material
from benchmarks.contestant import Stopwatch


def main(work: str, checkout: str) -> None:
    stopwatch = Stopwatch()
    warnings.simplefilter("ignore")
    sys.path.insert(0, checkout)
    # It imports its kernels by name once they are built. Unless they are listed, it falls back to slow operators.
    build = cpp_extension.load
    patch.object(cpp_extension, "load", lambda name, **k: sys.modules.setdefault(name, build(name, **k))).start()
    networks, losses = (importlib.import_module(f"training.{name}") for name in ("networks", "loss"))
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    sizes = {"channel_base": 32768} | ({"num_fp16_res": 4, "conv_clamp": 256} if device.type == "cuda" else {})
    generator = networks.Generator(512, 0, 512, material.SIDE, 3, synthesis_kwargs=sizes).requires_grad_(False)
    average = copy.deepcopy(generator.to(device)).eval()
    while work == "stylegan-infer":
        stopwatch.lap()
        average(torch.randn(1, 512, device=device), None, noise_mode="const").cpu()
    critic = networks.Discriminator(0, material.SIDE, 3, **sizes).requires_grad_(False).to(device)
    loss = losses.StyleGAN2Loss(device, generator.mapping, generator.synthesis, critic)
    updates = {"Gmain": generator, "Dmain": critic}
    optimizers = {name: torch.optim.Adam(net.parameters(), 0.002, (0.0, 0.99)) for name, net in updates.items()}
    batch = material.batch_for(device.type)
    real, unused = torch.rand(batch, 3, material.SIDE, material.SIDE, device=device), torch.zeros(batch, 0)
    while True:
        stopwatch.lap()
        for name, network in updates.items():
            network.requires_grad_(True).zero_grad()
            loss.accumulate_gradients(name, real, unused, torch.randn(batch, 512, device=device), unused, True, 1)
            network.requires_grad_(False)
            optimizers[name].step()
        for old, new in zip(average.parameters(), generator.parameters(), strict=True):
            old.lerp_(new, 0.002)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[3])
