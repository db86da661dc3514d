from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from inkmill.cli.draw import Model
from inkmill.cli.output import AsJson, note, result
from inkmill.errors import InkmillError

app = Typer()


@app.callback(invoke_without_command=True)
def models(context: Context, as_json: AsJson = False) -> None:
    """List the registered models, or point an alias at one."""
    if context.invoked_subcommand:
        return
    from inkmill.tracking import Tracking

    found = Tracking().models()
    lines = [
        f"{model['name']}/{version}" + "".join(f"  @{alias}" for alias, at in model["aliases"].items() if at == version)
        for model in found
        for version in model["versions"]
    ]
    result(as_json, {"models": found}, *(lines or ["No model is registered yet. `inkmill train` registers one."]))


@app.command()
def promote(
    model: Annotated[str, Argument(help="name, name/3 or name@alias.")],
    alias: Annotated[str, Argument(help="Such as champion.")],
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version of a model."""
    from inkmill.locate import parse
    from inkmill.tracking import Tracking

    tracking = Tracking()
    found = tracking.find(*parse(model))
    tracking.promote(found, alias)
    document = {"name": found.name, "version": int(found.version), "alias": alias}
    result(as_json, document, f"{found.name}@{alias} is now {found.name}/{found.version}")


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="A file that the original code saved.")],
    out: Annotated[str, Option(metavar="DIR", help="The bundle folder or URI to write.")],
    generator: Annotated[
        Literal["missgan", "ganilla", "stargan2"] | None,
        Option(help="Give ganilla for ablation B, whose file looks exactly like MISS GAN's."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a bundle of a MISS GAN, GANILLA-style, StarGAN v2, SemanticGAN, HED or PhotoSketch checkpoint."""
    from inkmill.foreign import importing
    from inkmill.places import place

    manifest = importing.import_checkpoint(checkpoint, place(out), generator)
    match manifest.architecture.model_dump():
        case {"family": "missgan", "generator": found, "size": size, "domains": domains}:
            summary = f"{found}, {size} px, {domains} domains"
            if (generator, found) == (None, "missgan"):
                note("Read as MISS GAN. If it is ablation B, which saves the same tensors, add --generator ganilla.")
        case {"family": "stylegan2", "generator": {"widths": widths}}:
            summary = f"a character generator of {2 << len(widths)} px"
            note("It draws from seeds and latents, and refines towards images. `train --init` gives it encoders.")
        case {"family": family}:
            summary = f"{family}, for `label --sketch` and the key `sketch`"
    document = {"bundle": out, "kind": manifest.kind, "architecture": manifest.architecture.model_dump()}
    result(as_json, document, f"Wrote {out}: {summary}")


def export(
    model: Model,
    onnx: Annotated[Path, Option(metavar="FILE", help="The .onnx file to write.")],
    start: Annotated[
        Literal["seed", "latent", "image", "sketch", "colors"] | None,
        Option("--input", help="What a character's w+ comes from. The default is a seed's z."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a model as ONNX, and check it against PyTorch."""
    if onnx.suffix.lower() != ".onnx" or onnx.is_dir():
        raise InkmillError(f"{onnx} is not an .onnx file; give a name such as model.onnx")
    from inkmill.foreign import exporting

    note("Tracing the model, which can take a minute")
    found = exporting.export(model, onnx, start)
    ends = [
        f"  {side[:-1]} {name}: {'×'.join(map(str, shape))}"
        for side in ("inputs", "outputs")
        for name, shape in found[side].items()
    ]
    result(as_json, {"output": onnx} | found, f"Wrote {onnx}, which matches PyTorch to {found['decibels']} dB", *ends)
