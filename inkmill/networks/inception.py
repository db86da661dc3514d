"""Inception v3, frozen. It is kept for scores: no loss or critic may use it."""

from collections import OrderedDict
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from inkmill import pretrained
from inkmill.errors import InkmillError
from inkmill.foreign import torch_file

_PUBLISHED_CLASSES = 1008  # The 2015 weights, with which papers report FID, have eight spare classes.


class Inception(nn.Module):
    def __init__(self, file: Path) -> None:
        from torchvision.models.inception import BasicConv2d, Inception3  # Seconds, which a run's start can do without.

        super().__init__()
        try:
            state = load_file(file) if file.suffix == ".safetensors" else torch_file.read(file)
            classes = len(state["fc.bias"])
            with torch.device("meta"):
                whole = Inception3(classes, aux_logits=False, init_weights=False)
            own = OrderedDict((name, tensor) for name, tensor in state.items() if not name.startswith("AuxLogits"))
            whole.load_state_dict(own, assign=True)
        except SafetensorError, InkmillError, KeyError, TypeError, RuntimeError:
            mend = pretrained.mend(pretrained.INCEPTION, pretrained.INCEPTION_VARIABLE)
            raise InkmillError(f"{file} does not hold Inception v3's weights; {mend}") from None
        self.published = classes == _PUBLISHED_CLASSES
        for module in [*whole.eval().modules()]:
            if isinstance(module, BasicConv2d):
                module.conv, module.bn = fuse_conv_bn_eval(module.conv, module.bn), nn.Identity()
        self.layers = nn.ModuleDict(dict(list(whole.named_children())[:-3]))
        self.requires_grad_(False)

    def forward(self, x: Tensor, wanted: tuple[str, ...]) -> list[Tensor]:
        """The named layers' outputs, for pictures in −1 to 1."""
        found = {}
        for name, layer in self.layers.items():
            given, x = x, layer(x)
            if self.published and isinstance(last := getattr(layer, "branch_pool", None), nn.Module):
                # TensorFlow's means leave the padding out, and its last block takes maxima.
                if name == "Mixed_7c":
                    branch = last(F.max_pool2d(given, 3, 1, 1))
                else:
                    branch = last(F.avg_pool2d(given, 3, 1, 1, count_include_pad=False))
                x[:, -branch.shape[1] :] = branch
            if name in wanted:
                found[name] = x
        return [found[name] for name in wanted]
