from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from inkmill.cli.output import AsJson, note, result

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
    checkpoint: Annotated[Path, Argument(help="A *_nets_ema.ckpt or *_nets.ckpt file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The bundle folder to write.")],
    generator: Annotated[
        Literal["missgan", "ganilla", "stargan2"] | None,
        Option(help="Give ganilla for ablation B, whose file looks exactly like MISS GAN's."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a bundle of an original MISS GAN, GANILLA-style or StarGAN v2 checkpoint."""
    from inkmill.foreign import illustrators

    architecture = illustrators.import_checkpoint(checkpoint, out, generator).architecture.model_dump()
    if generator is None and architecture["generator"] == "missgan":
        note(
            "Read as MISS GAN. If it was trained as ablation B, which saves the same tensors, add --generator ganilla."
        )
    line = "Wrote {out}: {generator}, {size} px, {domains} domains".format(out=out, **architecture)
    result(as_json, {"bundle": out, "architecture": architecture}, line)
