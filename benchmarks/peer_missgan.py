"""Times a checkout of NoaBrazilay/MISSGAN as shipped, through its own `main.py`.

From outside, `.cuda()` does nothing where there is no GPU, and VGG16 keeps random weights instead of downloading.
"""

import importlib
import os
import runpy
import sys
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from benchmarks.contestant import Stopwatch
from benchmarks.material import SIDE


def main(work: str, scratch: Path, checkout: Path) -> None:
    stopwatch = Stopwatch()
    warnings.simplefilter("ignore")
    os.chdir(scratch)
    code = checkout / "MISSGANvsStarGAN"
    sys.path.insert(0, str(code))
    if not torch.cuda.is_available():
        for owner in (torch.Tensor, torch.nn.Module):
            patch.object(owner, "cuda", lambda self, *_, **__: self).start()
    models = importlib.import_module("torchvision.models")
    patch.object(models, "vgg16", lambda untrained=models.vgg16, **_: untrained()).start()
    solver = importlib.import_module("core.solver")
    fetch = solver.InputFetcher.__next__

    def lap_then_fetch(fetcher: Any) -> Any:  # Each iteration of the peer's loop begins by fetching a batch.
        if fetcher.mode == "train":
            stopwatch.lap()
        return fetch(fetcher)

    @torch.no_grad()
    def infer(trainer: Any, loaders: Any) -> None:
        photo = torch.rand(1, 3, SIDE, SIDE, device=trainer.device) * 2 - 1
        style = torch.randn(1, trainer.args.style_dim, device=trainer.device)
        while True:
            stopwatch.lap()
            trainer.nets_ema.generator(photo, style)

    if work == "missgan-train":
        patch.object(solver.InputFetcher, "__next__", lap_then_fetch).start()
    else:
        patch.object(solver.Solver, "train", infer).start()
    # The training command of the peer's README.
    sys.argv = ["main.py", "--mode", "train", "--num_domains", "2", "--w_hpf", "0", "--vgg_w", "1"]
    sys.argv += ["--train_img_dir", "pictures", "--val_img_dir", "pictures"]
    runpy.run_path(str(code / "main.py"), run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
