"""How far a run's stages have come, by its record."""

from itertools import takewhile

from inkmill.engine.config import EngineConfig
from inkmill.engine.folder import RunFolder
from inkmill.events import Event


def endings(folder: RunFolder) -> list[Event]:
    """The `end` of each stage, in order. A stage that starts again outdates its own, and those of later stages."""
    found: list[Event] = []
    for event, _ in folder.record.since(0):
        if event["kind"] == "start":
            names = [end["stage"] for end in (*found, event)]
            del found[names.index(event["stage"]) :]
        elif event["kind"] == "end":
            found.append(event)
    return found


def completed(config: EngineConfig, folder: RunFolder) -> list[Event]:
    """The `end` of each of the first stages that have spent their share of this budget."""

    def is_spent(end: Event) -> bool:
        return end["finished"] and config.of_stage(end["stage"]).progress(end["step"], end["seconds"]) >= 1

    return list(takewhile(is_spent, endings(folder)))


def closes_run(event: Event) -> bool:
    return event["kind"] == "end" and (event["last_stage"] or not event["finished"])
