"""`inkmill import`: telling whose checkpoint a file is, and writing its bundle."""

from pathlib import Path

from inkmill import bundle, storage, transfer
from inkmill.errors import InkmillError
from inkmill.foreign import illustrators, semanticgan, sketchers, torch_file
from inkmill.foreign.states import state_of
from inkmill.places import Place
from inkmill.recipes.configs import MissGanGenerator


def import_checkpoint(file: Path, out: Place, generator: MissGanGenerator | None = None) -> bundle.Manifest:
    """`generator` says which of two illustrators with the same tensors the file is for."""
    storage.require_vacant(out)
    content = torch_file.read(file)
    provenance = {"imported_from": file.name, "sha256": transfer.content_hash(file)}
    if generator or state_of(content, "generator"):
        return bundle.write(out, illustrators.to_model(content, file, generator), provenance)
    if state_of(content, "g_ema"):
        model, critic = semanticgan.to_model(content, file)
        return bundle.write(out, model, provenance, critic=critic)
    if state_of(content).keys() & {"norm", "model.1.weight"}:
        return bundle.write(out, sketchers.to_model(content, file), provenance)
    raise InkmillError(
        f"{file} has no generator that Inkmill knows; give a checkpoint of MISS GAN, StarGAN v2, SemanticGAN, HED or "
        "PhotoSketch"
    )
