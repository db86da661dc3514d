"""Running `label` and `illustrate`, here or on a cluster, and reporting on each file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from typer import Exit

from inkmill.cli import remote
from inkmill.cli.files import destinations
from inkmill.cli.output import complain, result
from inkmill.errors import InkmillError

if TYPE_CHECKING:
    from inkmill.conversions import Colouring, Illustrating, Sketching, Task
    from inkmill.jobs.cluster import Cluster
    from inkmill.places import Place


def cluster_for(address: str | None, root: str | None, detach: bool, data: list[Place], out: Place) -> Cluster | None:
    from inkmill import transfer
    from inkmill.cli.progress import display

    remote.place_work(address, root, detach)
    if not address:
        return None
    from inkmill.jobs.cluster import Cluster

    with display() as watch:
        cluster = Cluster(address, data, watch, tracks=False)
    if detach and transfer.is_private(out):
        raise InkmillError(f"with --detach, nothing would bring the results back to {out}; give a URI")
    return cluster


def convert(
    files: list[Place],
    work: Illustrating | Sketching | Colouring,
    noun: str,
    cluster: Cluster | None,
    *,
    detach: bool,
    as_json: bool,
    keep: Sequence[Place | None] = (),
    **more: Any,
) -> None:
    """Report a file that cannot be read, go on, and exit with 1. `more` joins the JSON document."""
    from inkmill.cli.progress import display
    from inkmill.conversions import Task

    targets = destinations(files, work.out, [*files, *filter(None, keep)])

    def conclude(failed: dict[int, str]) -> None:
        for number, reason in failed.items():
            complain(f"{files[number]}: {reason}")
        written = [{noun: files[n], "output": target} for n, target in enumerate(targets) if n not in failed]
        document = {"written": written, "failed": [{noun: files[n], "reason": why} for n, why in failed.items()]}
        result(as_json, document | more, *(str(entry["output"]) for entry in written))
        if failed:
            raise Exit(1)

    items = [(number, file.absolute(), targets[number].name) for number, file in enumerate(files)]
    task = Task(work=replace(work, out=work.out.absolute()), items=items)
    if cluster:
        return _convert_on(cluster, task, conclude, detach, as_json)
    with display() as watch:
        failed = task.run(watch)
    return conclude(failed)


def _convert_on(
    cluster: Cluster, task: Task, conclude: Callable[[dict[int, str]], None], detach: bool, as_json: bool
) -> None:
    """The list of files is stored, since it may be longer than a command line."""
    from inkmill import storage, transfer
    from inkmill.conversions import Task

    out, (numbers, files, names) = task.work.out, zip(*task.items, strict=True)
    there = transfer.outbox(out)
    readable = transfer.each(lambda file: transfer.shared(file) if file.exists() else file, files)
    shipped = Task(work=replace(task.work, out=there), items=[*zip(numbers, readable, names, strict=True)])
    storage.write_json(file := storage.root() / "tasks" / f"{transfer.key(shipped)}.json", shipped)

    def bring_back(document: Any, _: list[str]) -> None:
        failed = {entry["number"]: entry["reason"] for entry in document["failed"]}
        if there != out:
            transfer.collect(there, out, [name for number, name in enumerate(names) if number not in failed])
        conclude(failed)

    remote.dispatch(cluster, task.work.kind, ["convert", file], detach=detach, as_json=as_json, show=bring_back)


def run_task(file: str) -> None:
    """The job of `label` and `illustrate`."""
    from inkmill.cli.progress import display
    from inkmill.conversions import Task
    from inkmill.places import place

    task = Task.model_validate_json(place(file).read_bytes())
    with display() as watch:
        failed = task.run(watch)
    place(file).unlink(missing_ok=True)
    entries = [{"number": n, "file": task.items[n][1], "reason": reason} for n, reason in failed.items()]
    lines = [f"{entry['file']}: {entry['reason']}" for entry in entries]
    result(False, {"failed": entries}, *lines, f"Wrote {len(task.items) - len(failed)} pictures to {task.work.out}")
    if failed:
        raise Exit(1)
