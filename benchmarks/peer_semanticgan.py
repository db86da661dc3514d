"""Times a checkout of nv-tlabs/semanticGAN_code, through its own training and inference scripts.

From outside: its data is made up, its logging and scoring are mocks, and VGG16 keeps random weights. Where there is
no GPU, "cuda" means the CPU and its kernels are not compiled, so that it takes the plain operators that it ships.
"""

import copy
import importlib
import os
import runpy
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

import torch
from torch.overrides import TorchFunctionMode

from benchmarks import material
from benchmarks.contestant import Stopwatch
from benchmarks.material import LABELS, SIDE

_ENDLESS = 999_983  # The scripts loop over `range` of this many steps, which is where laps are taken.
_MOCKED = ("torch.utils.tensorboard", "dataloader.dataset", "utils.inception_utils", "IPython", "skimage.measure")


class _OnTheCpu(TorchFunctionMode):
    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), options: Any = None) -> Any:
        def moved(value: Any) -> Any:
            return "cpu" if isinstance(value, str) and value == "cuda" else value

        return function(*map(moved, arguments), **{key: moved(value) for key, value in (options or {}).items()})


def _without_a_gpu() -> None:
    patch("torch.utils.cpp_extension.load").start()
    patch.object(torch.cuda, "FloatTensor", torch.FloatTensor).start()
    _OnTheCpu().__enter__()


def _training(batch: int) -> list[str]:
    label = torch.nn.functional.one_hot(torch.randint(LABELS, (batch, SIDE, SIDE)), LABELS).permute(0, 3, 1, 2)
    sample = {"image": torch.rand(batch, 3, SIDE, SIDE), "mask": 2.0 * label.contiguous() - 1}
    patch("torch.utils.data.DataLoader", lambda *_, **__: map(copy.deepcopy, repeat(sample))).start()
    patch("torch.utils.data.RandomSampler").start()
    paths = [word for name in ("img_dataset", "seg_dataset", "inception") for word in (f"--{name}", "unused")]
    return ["train_seg_gan.py", *paths, "--batch", str(batch), "--iter", str(_ENDLESS)]


def _refining(gpu: bool) -> list[str]:
    networks = importlib.import_module("models.stylegan2_seg")
    generator = networks.GeneratorSeg(SIDE, 512, 8, seg_dim=LABELS, image_mode="RGB")
    encoder = importlib.import_module("models.encoder_model").FPNEncoder(3, generator.n_latent)
    torch.save({"g_ema": generator.state_dict(), "e": encoder.state_dict()}, "semanticgan.pt")
    Path("target").mkdir(exist_ok=True)
    shutil.copy("pictures/art/0.jpg", "target")
    models, lpips = map(importlib.import_module, ("torchvision.models", "models.lpips"))
    patch.object(models, "vgg16", lambda untrained=models.vgg16, **_: untrained()).start()
    begin = lpips.PerceptualLoss.__init__
    patch.object(lpips.PerceptualLoss, "__init__", lambda self, **k: begin(self, **k | {"use_gpu": gpu})).start()
    patch.object(torch, "load", partial(torch.load, weights_only=False)).start()  # Its LPIPS file is in the old format.
    folders = ["--ckpt", "semanticgan.pt", "--img_dir", "target", "--outdir", "refined"]
    return ["inference.py", *folders, "--w_plus", "--step", str(_ENDLESS)]


def main(work: str, scratch: Path, checkout: Path) -> None:
    stopwatch, gpu = Stopwatch(), torch.cuda.is_available()
    device = "cuda" if gpu else "cpu"
    warnings.simplefilter("ignore")
    os.chdir(scratch)
    sys.path.insert(0, str(checkout))
    sys.modules.update({name: MagicMock() for name in _MOCKED})
    if not gpu:
        _without_a_gpu()

    def laps() -> Iterator[int]:
        for number in count(_ENDLESS // 2) if work == "refine" else material.step_numbers(device):
            stopwatch.lap()
            yield number

    def steps(*bounds: int) -> Iterable[int]:
        return laps() if bounds == (_ENDLESS,) else range(*bounds)

    script, *options = _refining(gpu) if work == "refine" else _training(material.batch_for(device))
    sys.argv = [script, *options, "--seg_dim", str(LABELS)]
    runpy.run_path(str(checkout / "semanticGAN" / script), {"range": steps}, "__main__")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
