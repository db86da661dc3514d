import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from inkmill.cli.output import AsJson, result
from inkmill.cli.remote import follow, shown
from inkmill.errors import InkmillError, suggest

if TYPE_CHECKING:
    from inkmill.jobs.client import Client

app = Typer()

Dashboard = Annotated[
    str | None, Option(metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="By default, http://127.0.0.1:8265.")
]
JobId = Annotated[str, Argument(metavar="ID", help="As `inkmill jobs` lists it.")]


def _connect(context: Context, address: str | None, job: str | None = None) -> Client:
    from inkmill.jobs.client import connect

    outer = context.parent.params.get("address") if context.parent and job else None
    jobs = connect(address or outer or "http://127.0.0.1:8265")
    if job and job not in (known := [summary.id for summary in jobs.summaries()]):
        raise InkmillError(f"the cluster has no job {job!r}; {suggest(job, known) if known else 'it has none at all'}")
    return jobs


@app.callback(invoke_without_command=True)
def jobs(context: Context, address: Dashboard = None, as_json: AsJson = False) -> None:
    """List a cluster's jobs, follow one, or stop one."""
    if context.invoked_subcommand:
        return
    found = [summary for summary in _connect(context, address).summaries() if not summary.is_check]
    found.sort(key=lambda summary: summary.started)
    width = max((len(summary.id) for summary in found), default=0)
    lines = [
        f"{own.id:<{width}}  {own.status:<9}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(own.started))}"
        for own in found
    ]
    result(as_json, {"jobs": [*map(asdict, found)]}, *(lines or ["The cluster has no jobs."]))


@app.command()
def logs(context: Context, job: JobId, address: Dashboard = None, as_json: AsJson = False) -> None:
    """Follow a job to its end, and exit as it did. Ctrl-C leaves it running."""
    raise Exit(follow(_connect(context, address, job), job, shown(as_json), []))


@app.command()
def stop(context: Context, job: JobId, address: Dashboard = None, as_json: AsJson = False) -> None:
    """Stop a job, and wait until it has saved."""
    jobs = _connect(context, address, job)
    jobs.stop(job)
    while not (summary := jobs.summary(job)).ended:
        time.sleep(0.3)
    stopped = f"Stopped {job}. Repeat its command to go on, with --resume if it trains."
    result(as_json, asdict(summary), stopped if summary.status == "stopped" else f"{job} has {summary.status} already.")
