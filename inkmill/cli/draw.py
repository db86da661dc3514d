import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from inkmill import interrupts
from inkmill.cli import files
from inkmill.cli.convert import cluster_for, convert
from inkmill.cli.output import AsJson, result
from inkmill.cli.remote import Address, Detach, Storage
from inkmill.errors import InkmillError
from inkmill.pipelines import options

Model = Annotated[str, Argument(help="A bundle folder or its URI, or a registered name, name/3 or name@alias.")]
Sketch = Annotated[Path | None, Option(metavar="IMAGE", help="A line drawing.")]
Colors = Annotated[Path | None, Option(metavar="IMAGE", help="A colour map: flat areas of colour.")]
Picture = Annotated[Path | None, Option(metavar="IMAGE", help="A picture of a character.")]


@contextmanager
def _naming(**inputs: Path | None) -> Iterator[None]:
    """Begin an error with the file of the option that it is about."""
    try:
        yield
    except InkmillError as error:
        file = inputs.get(str(error.field))
        raise InkmillError(f"{file}: {error}") if file else error from None


def illustrate(
    model: Model,
    photos: Annotated[list[str], Argument(metavar="PHOTO...", help="Photos, or folders of them.")],
    out: Annotated[str, Option(metavar="DIR", help="Where to write <stem>.png.")],
    seed: Annotated[int | None, Option(help="A style by number. The default is seed 0.")] = None,
    reference: Annotated[Path | None, Option(metavar="IMAGE", help="The style of this picture.")] = None,
    style: Annotated[str | None, Option(metavar="NAME", help="The style of this artist.")] = None,
    blend: Annotated[str | None, Option(metavar="NAME", help="A second artist's style, to mix in.")] = None,
    mix: Annotated[float | None, Option(help="The share of that second style. The default is 0.5.")] = None,
    strength: Annotated[float, Option(help="From 0 (the photo) to 1.")] = 1,
    detail: Annotated[int | None, Option(metavar="PX", help="The longer side to draw at; less is bolder.")] = None,
    size: Annotated[int | None, Option(metavar="PX", help="Reduce the photo's longer side to this first.")] = None,
    domain: Annotated[int, Option(help="The target domain of an imported model.")] = 0,
    address: Address = None,
    root: Storage = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Redraw photos, each at its own size."""
    styles: dict[str, Any] = {"seed": seed, "reference": reference, "style": style, "blend": blend, "mix": mix}
    options.check_illustrate(strength=strength, detail=detail, size=size, **styles)
    from inkmill import conversions, heap, transfer
    from inkmill.locate import locate
    from inkmill.places import place

    heap.dedicate_process()
    found = files.pictures_in(photos, target := place(out))
    bundle = locate(model).folder
    with _naming(reference=reference):
        code = conversions.illustrator(bundle).code(**styles, domain=domain).tolist()
    cluster = cluster_for(address, root, detach, [file.parent for file in found], target)
    work = conversions.Illustrating(
        target, transfer.shared(bundle) if cluster else bundle, code, strength, detail, size
    )
    convert(found, work, "photo", cluster, detach=detach, as_json=as_json, keep=[reference])


def generate(
    model: Model,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write <seed>.png.")],
    count: Annotated[int, Option(min=1, max=100_000, help="How many, with seeds that count up.")] = 1,
    seed: Annotated[int, Option(help="The first seed.")] = 0,
    sketch: Sketch = None,
    colors: Colors = None,
    image: Picture = None,
    latent: Annotated[Path | None, Option(metavar="FILE", help="A .npy file of w+, as `encode` writes.")] = None,
    truncation: Annotated[float, Option(help="From 0 (the average character) to 1.")] = 1,
    shift: Annotated[str, Option(metavar="X,Y,...", help="Standard deviations along w's principal directions.")] = "",
    steps: Annotated[int, Option(help="Steps of refining towards the input, up to 1000.")] = 0,
    objective: Annotated[options.Objective | None, Option(help="By default, relabel unless there is an image.")] = None,
    start: Annotated[options.Start, Option(help="Refine the encoder's answer, or the seed's w+.")] = "encoder",
    as_json: AsJson = False,
) -> None:
    """Draw characters from seeds, a sketch, a colour map or a picture. Ctrl-C keeps the best refinement so far."""
    given: dict[str, Any] = {"sketch": sketch, "colors": colors, "image": image}
    chosen: dict[str, Any] = {"truncation": truncation, "shift": options.parse_shift(shift), "steps": steps}
    for own in (seed, seed + count - 1):
        options.check_generate(seed=own, objective=objective, start=start, latent=latent, **chosen, **given)
    if latent and count > 1:
        raise InkmillError("a latent fixes the picture, whatever the seed; leave out --count")
    from inkmill import images
    from inkmill.cli.progress import display
    from inkmill.heap import dedicate_process
    from inkmill.locate import locate
    from inkmill.pipelines import latents
    from inkmill.pipelines.generate import Characters

    dedicate_process()
    characters, seeds = Characters(locate(model)), range(seed, seed + count)
    targets = files.destinations([Path(f"{own}.png") for own in seeds], out, [*filter(None, given.values())])
    written, signals, done = list[dict[str, object]](), list[int](), 0

    def should_stop() -> bool:
        nonlocal done
        bar.show("Drawing", done / (count * max(1, steps)), f"{len(written)} of {count} pictures")
        done += 1
        return bool(signals)

    with _naming(latent=latent, **given), display() as bar:
        code, inputs = latents.from_file(latent) if latent else None, characters.read(**given)
        if steps and (objective == "reconstruction" or (image and not objective)):
            characters.lpips  # noqa: B018  Any download happens while Ctrl-C still ends it.
        with interrupts.on_signals(signals.append):
            for own, target in zip(seeds, targets, strict=True):
                if signals or (not steps and should_stop()):
                    break
                plan = characters.plan(inputs, seed=own, latent=code, start=start, **chosen)
                images.save_png(characters.draw([characters.refine(plan, steps, objective, should_stop)])[0], target)
                written.append({"seed": own, "output": target})
    result(as_json, {"written": written}, *(str(entry["output"]) for entry in written))
    if signals:
        raise Exit(128 + signal.SIGINT)


def encode(
    model: Model,
    out: Annotated[Path, Option(metavar="FILE", help="The .npy file to write.")],
    sketch: Sketch = None,
    colors: Colors = None,
    image: Picture = None,
    as_json: AsJson = False,
) -> None:
    """Write the w+ of a picture, a sketch or a colour map, for `generate --latent`."""
    given = {"sketch": sketch, "colors": colors, "image": image}
    options.check_encode(**given)
    if out.suffix.lower() != ".npy":
        raise InkmillError(f"{out} is not a .npy file; give a name such as latent.npy")
    from inkmill import storage
    from inkmill.locate import locate
    from inkmill.pipelines import latents
    from inkmill.pipelines.generate import Characters

    with _naming(**given):
        code = Characters(locate(model)).encode(**given)
    with storage.whole_file(out) as file:
        file.write_bytes(latents.to_npy(code))
    result(as_json, {"output": out, "shape": code.shape}, str(out))
