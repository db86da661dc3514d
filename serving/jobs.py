"""What the ingress asks replicas to do with a loaded model. The fields have been checked."""

from typing import Any

from PIL import Image

from inkmill import images
from inkmill.pipelines import latents
from inkmill.pipelines.plan import Plan


def try_out(model: Any) -> dict[str, Any]:
    if model.manifest.kind == "illustrator":
        model.illustrate(Image.radial_gradient("L"), detail=64)
    else:
        model.generate()
    return dict(model.describe())


def easel(model: Any, photo: bytes, strength: float, detail: int | None, size: int | None, **style: Any) -> Any:
    return model.set_up(photo, model.code(**style), strength, detail, size)


def plan(model: Any, sketch: bytes | None, colors: bytes | None, image: bytes | None, **chosen: Any) -> Any:
    return model.plan(model.read(sketch, colors, image), **chosen)


def planned(_: Any, plan: Plan) -> Plan:
    return plan


def encode(model: Any, **fields: Any) -> bytes:
    return latents.to_npy(model.encode(**fields))


def trace(model: Any, **fields: Any) -> bytes:
    return images.to_png(model.trace(**fields))
