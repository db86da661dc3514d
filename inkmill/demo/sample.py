"""A small data set that needs no download: views of scikit-image's photos, and prints made of others."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from inkmill import storage
from inkmill.demo.material import views
from inkmill.locks import locked

_VIEWS_A_PHOTO = 14


def write() -> dict[str, Path]:
    """The folders of `photos` and of `art`, in Inkmill's home. They are made once."""
    folders = {name: storage.home() / "sample" / name for name in ("photos", "art")}
    with locked(storage.home() / "sample" / "lock", wait=True):
        for seed, (name, folder) in enumerate(folders.items()):
            if not folder.exists():
                with storage.whole_folder(folder) as partial:
                    for stem, view in views(np.random.default_rng(seed), _VIEWS_A_PHOTO):
                        (as_print(view) if name == "art" else view).save(partial / f"{stem}.jpg", quality=95)
    return folders


def as_print(photo: Image.Image) -> Image.Image:
    """Four tones of blue, with dark lines between them."""
    tones = ImageOps.posterize(ImageOps.equalize(photo.convert("L").filter(ImageFilter.GaussianBlur(2))), 2)
    lines = tones.filter(ImageFilter.FIND_EDGES).point(lambda slope: 0 if slope else 255)
    return ImageOps.colorize(ImageChops.darker(tones.point(lambda tone: tone + 63), lines), "#101c54", "#f6f9ff")
