"""Reading PyTorch's checkpoint files without running what they name."""

import argparse
import pickle
import zipfile
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import torch

from inkmill.errors import InkmillError

_ALLOWED = {
    ("argparse", "Namespace"),  # SemanticGAN saves its options. The class only holds attributes.
    ("collections", "OrderedDict"),
    ("torch._utils", "_rebuild_tensor"),
    ("torch._utils", "_rebuild_tensor_v2"),
    ("torch._utils", "_rebuild_parameter"),
}


class _TensorsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"{module}.{name}")
        return super().find_class(module, name)


class _Pickle(ModuleType):
    Unpickler = _TensorsOnly

    @staticmethod
    def load(file: IO[bytes], **options: Any) -> Any:
        return _TensorsOnly(file, **options).load()


def read(file: Path) -> Any:
    """Tensors in plain containers. `weights_only` cannot read the format from before PyTorch 1.6."""
    if not file.is_file():
        raise InkmillError(f"{file} is not a file; give a checkpoint, such as 100000_nets_ema.ckpt")
    try:
        if zipfile.is_zipfile(file):
            with torch.serialization.safe_globals([argparse.Namespace]):
                return torch.load(file, map_location="cpu", weights_only=True)
        return torch.load(file, map_location="cpu", weights_only=False, pickle_module=_Pickle("tensors_only"))
    except Exception:  # A damaged pickle can raise nearly anything.
        raise InkmillError(
            f"{file} is damaged, is no PyTorch checkpoint, or holds code, which is never run; give saved state dicts"
        ) from None
