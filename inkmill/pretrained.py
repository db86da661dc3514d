"""Finding pretrained weights. There is never a random stand-in."""

import os
from pathlib import Path

from safetensors import SafetensorError, safe_open

from inkmill.errors import InkmillError

VGG = "timm/vgg16.tv_in1k"
VARIABLE = "INKMILL_VGG"
FILE = "model.safetensors"
# torchvision's index of each VGG16 conv, with its widths.
VGG_CONVS = {0: (3, 64), 2: (64, 64), 5: (64, 128), 7: (128, 128), 10: (128, 256), 12: (256, 256), 14: (256, 256)}
VGG_CONVS |= {17: (256, 512)} | dict.fromkeys((19, 21, 24, 26, 28), (512, 512))


def find_vgg(name: str | None = None) -> Path:
    """VGG16's weights, from a file, a folder or huggingface.co. A copy in the hub's cache needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    mend = f"set {VARIABLE} to a folder with the {FILE} of {VGG}"
    name = name or os.environ.get(VARIABLE) or VGG
    local = Path(name).expanduser()
    try:
        if local.exists() or local.is_absolute():
            file = local / FILE if local.is_dir() else local
        else:
            cached = try_to_load_from_cache(name, FILE)
            file = Path(cached if isinstance(cached, str) else hf_hub_download(name, FILE))
    except Exception as error:  # The hub's client raises its own, its HTTP library's and the system's errors.
        cause = f"{name!r} is no folder, and huggingface.co did not give it ({type(error).__name__})"
        raise InkmillError(f"cannot get VGG16's weights: {cause}; connect, or {mend}") from None
    try:
        with safe_open(file, "np") as weights:
            shapes = {index: weights.get_slice(f"features.{index}.weight").get_shape() for index in VGG_CONVS}
    except OSError, SafetensorError:
        shapes = {}
    if shapes != {index: [out, inputs, 3, 3] for index, (inputs, out) in VGG_CONVS.items()}:
        raise InkmillError(f"{file} does not hold VGG16's weights; {mend}")
    return file.absolute()
