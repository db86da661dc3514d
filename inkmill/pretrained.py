"""Finding pretrained weights. There is never a random stand-in."""

import os
from pathlib import Path

from safetensors import SafetensorError, safe_open

from inkmill import storage, transfer
from inkmill.errors import InkmillError
from inkmill.places import Place, Remote, place
from inkmill.recipes.configs import RecipeConfig

FILE = "model.safetensors"
VGG, VGG_VARIABLE = "timm/vgg16.tv_in1k", "INKMILL_VGG"
INCEPTION, INCEPTION_VARIABLE = "timm/inception_v3.tv_in1k", "INKMILL_INCEPTION"
EFFICIENTNET, EFFICIENTNET_VARIABLE = "timm/efficientnet_b0.ra_in1k", "INKMILL_EFFICIENTNET"
# torchvision's index of each VGG16 conv, with its widths.
VGG_CONVS = {0: (3, 64), 2: (64, 64), 5: (64, 128), 7: (128, 128), 10: (128, 256), 12: (256, 256), 14: (256, 256)}
VGG_CONVS |= {17: (256, 512)} | dict.fromkeys((19, 21, 24, 26, 28), (512, 512))


def find_vgg(name: str | None = None) -> Path:
    file = _find("VGG16", VGG, VGG_VARIABLE, name)
    try:
        with safe_open(file, "np") as weights:
            shapes = {index: weights.get_slice(f"features.{index}.weight").get_shape() for index in VGG_CONVS}
    except OSError, SafetensorError:
        shapes = {}
    if shapes != {index: [out, inputs, 3, 3] for index, (inputs, out) in VGG_CONVS.items()}:
        raise InkmillError(f"{file} does not hold VGG16's weights; {mend(VGG, VGG_VARIABLE)}")
    return file


def find_inception() -> Path:
    return _existing("Inception v3", INCEPTION, INCEPTION_VARIABLE)


def find_efficientnet() -> Path:
    return _existing("EfficientNet-B0", EFFICIENTNET, EFFICIENTNET_VARIABLE)


def _existing(title: str, default: str, variable: str) -> Path:
    if not (file := _find(title, default, variable)).is_file():
        raise InkmillError(f"{file} does not exist; {mend(default, variable)}")
    return file


def for_training(config: RecipeConfig, *, for_cluster: bool) -> dict[str, str]:
    vgg, efficientnet = config.needs_vgg, config.needs_efficientnet
    return variables(vgg=vgg, inception=True, efficientnet=efficientnet, for_cluster=for_cluster)


def for_sweeping(*, for_cluster: bool) -> dict[str, str]:
    """Whatever any trial may need."""
    return variables(vgg=True, inception=True, efficientnet=True, for_cluster=for_cluster)


def variables(*, vgg: bool, inception: bool, efficientnet: bool = False, for_cluster: bool) -> dict[str, str]:
    """Where Ray's workers find these weights. They have no hub, and on a cluster they have other disks."""
    found: dict[str, Place] = {INCEPTION_VARIABLE: find_inception()} if inception else {}
    if efficientnet:
        found[EFFICIENTNET_VARIABLE] = find_efficientnet()
    if vgg:
        found[VGG_VARIABLE] = file = find_vgg()
        if for_cluster and transfer.is_private(file):
            found[VGG_VARIABLE] = _convolutions(file)
    for variable, where in found.items() if for_cluster else ():
        named = place(os.environ.get(variable, ""))
        found[variable] = named if isinstance(named, Remote) else transfer.shared(where, name=FILE)
    return {variable: str(where) for variable, where in found.items()}


def _convolutions(vgg: Path) -> Path:
    """Nine tenths of VGG16's file are its classifier, which nothing here uses."""
    file = storage.home() / "cache" / f"{transfer.key(vgg.resolve(), vgg.stat().st_mtime_ns)}.safetensors"
    if not file.exists():
        from safetensors.numpy import save

        with safe_open(vgg, "np") as weights:
            names = [f"features.{index}.{part}" for index in VGG_CONVS for part in ("weight", "bias")]
            storage.write(file, save({name: weights.get_tensor(name) for name in names}))
    return file


def mend(default: str, variable: str) -> str:
    return f"set {variable} to a folder with the {FILE} of {default}"


def _find(title: str, default: str, variable: str, name: str | None = None) -> Path:
    """From a file or a folder, here or at a URI, or from huggingface.co. A copy in the hub's cache needs no network."""
    name = name or os.environ.get(variable) or default
    local = transfer.cached(place(name))
    if local.exists() or local.is_absolute():
        return (local / FILE if local.is_dir() else local).absolute()
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, FILE)).absolute()
    except Exception as error:  # The hub's client raises its own, its HTTP library's and the system's errors.
        cause = f"{name!r} is no folder, and huggingface.co did not give it ({type(error).__name__})"
        raise InkmillError(f"cannot get {title}'s weights: {cause}; connect, or {mend(default, variable)}") from None
