import signal
from typing import Annotated

from typer import Argument, Exit, Option

from inkmill.cli import remote
from inkmill.cli.evaluate import Art, Images, Photos
from inkmill.cli.output import AsJson, complain, result
from inkmill.cli.remote import Address, Detach, Storage


def sweep(
    file: Annotated[str, Argument(help="A sweep file, or the name of a ready-made sweep, such as smoke.")],
    name: Annotated[str, Option(help="The name of the sweep and of the registered winner.")],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Config keys, or the file's own, such as trials=20.")
    ] = None,
    photos: Photos = None,
    art: Art = None,
    images: Images = None,
    minutes: Annotated[float | None, Option(help="Training time for each trial.")] = None,
    steps: Annotated[int | None, Option(help="Training steps for each trial, in each phase.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue this name's sweep, and keep its trials.")] = False,
    address: Address = None,
    root: Storage = None,
    detach: Detach = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the file and print the plan.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search config keys on Ray Tune, write a report, and register the winner."""
    from inkmill import transfer
    from inkmill.cli.progress import display
    from inkmill.places import place
    from inkmill.sweeps import run
    from inkmill.sweeps.file import read

    remote.place_work(address, root, detach)
    options = {"photos": photos, "art": art, "images": images, "minutes": minutes, "steps": steps}
    given = [*(overrides or ()), *(f"{key}={value}" for key, value in options.items() if value is not None)]
    plan = read(transfer.cached(place(file)), given)
    if dry_run:
        lines = [f"{key}: {own.form} {', '.join(map(str, own.values))}" for key, own in plan.search.items()]
        fixed = [f"{key}: {value}" for key, value in plan.keys.items()]
        result(
            as_json, plan.model_dump(mode="json") | {"trials": plan.count()}, f"trials: {plan.count()}", *fixed, *lines
        )
        return
    if address:
        from inkmill.jobs import commands

        with display() as watch:
            cluster, words, variables = commands.sweep(address, name, plan, resume, watch)
        remote.dispatch(cluster, f"sweep {name}", words, detach=detach, as_json=as_json, variables=variables)
        return
    with display() as watch:
        outcome = run.sweep(name, plan, resume, watch)
    standings, folder, winner = outcome.standings, outcome.standings.folder, outcome.standings.winner
    command = winner and standings.command(winner)
    document = {
        "name": name,
        "complete": standings.complete,
        "verdict": standings.verdict,
        "winner": winner and winner.number,
        "beat_defaults": standings.beat_defaults,
        "version": outcome.version,
        "command": command,
        "run_id": outcome.run_id,
        "report": folder.report,
        "csv": folder.table,
        "trials": sorted(standings.rows(), key=lambda row: row["trial"]),
    }
    lines = [standings.verdict, f"The report is {folder.report}"]
    if winner:
        lines += [f"Registered the winner as {name}/{outcome.version}. To train it at full length:", str(command)]
    elif not standings.complete:
        lines.append("Repeat the command with --resume to go on.")
    result(as_json, document, *lines)
    if not standings.complete:
        raise Exit(128 + signal.SIGINT)
    if not winner:
        raise Exit(complain(f"no trial finished; the defaults' reason: {folder.trial(0).read().reason}"))
