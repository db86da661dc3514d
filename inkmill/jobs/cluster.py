"""A cluster that has been checked for one command: shipping its inputs, and submitting it."""

import json
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unicodedata import normalize
from uuid import uuid4

from pydantic import TypeAdapter

from inkmill import storage, transfer
from inkmill.errors import InkmillError
from inkmill.events import Watcher, notice
from inkmill.jobs import checks, client
from inkmill.jobs.probe import TRACKING_VARIABLE
from inkmill.places import PARTIAL, Place, holds_secret

_SURVEY_MARK = "inkmill-survey: "
_FORGET_SECONDS = 300
_MOST_DATA = 20  # Places to check.


class Cluster:
    """Afterwards, this process's storage is the job's."""

    def __init__(self, address: str, data: Sequence[Place], watch: Watcher, *, tracks: bool) -> None:
        self.jobs, self.watch = client.connect(address), watch
        watch(notice(f"Checking the cluster at {self.jobs.shown}"))
        root = str(storage.root()) if os.environ.get(storage.ROOT_VARIABLE) else None
        tracking = os.environ.get(TRACKING_VARIABLE)
        questions = {
            "packages": [need.name for need in checks.requirements()],
            "home": str(storage.home()),
            "root": root,
            "data": [*dict.fromkeys(str(source.absolute()) for source in data)][:_MOST_DATA],
            "tracking": None if holds_secret(tracking or "") else tracking,
            "tracks": tracks,
        }
        with _marked() as mark:
            self.setting = checks.judge(self._survey(questions | {"mark": mark}), root, tracking, tracks=tracks)
        storage.use_root(self.setting.variables.get(storage.ROOT_VARIABLE))
        for remark in self.setting.remarks:
            watch(notice(remark))

    def _survey(self, questions: Mapping[str, object]) -> list[checks.Answer]:
        # A cluster on this machine may have been started without our environment on its PATH.
        path = f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"'
        command = shlex.join(["python", "-m", "cluster.survey", json.dumps(questions)])
        self.jobs.submit(job := f"{client.CHECK}{uuid4().hex[:8]}", f"{path} {command}", {})
        try:
            while not (summary := self.jobs.summary(job)).ended:
                time.sleep(0.2)
            log = self.jobs.log(job)
        except KeyboardInterrupt:
            self.jobs.stop(job)
            raise
        for former in self.jobs.summaries():  # Ray brings back as failed a job that is deleted just as it ends.
            if former.is_check and former.ended and former.started < summary.started - _FORGET_SECONDS:
                with suppress(InkmillError):
                    self.jobs.forget(former.id)
        found = re.search(f"^{_SURVEY_MARK}(.+)", log, re.MULTILINE)
        if not (found and (answers := TypeAdapter(list[checks.Answer]).validate_json(found[1]))):
            last = (log.strip() or summary.message.strip() or "no node answered").splitlines()[-1]
            raise InkmillError(f"the cluster could not be checked ({last}); its `python` must be the one that runs Ray")
        return answers

    def ship_pictures(self, source: Place, size: int) -> Place:
        """Pictures on this machine are decoded here: the result is smaller, and bad files are named at once."""
        from inkmill.datasets.prepare import open_or_prepare

        if not transfer.is_private(source):
            return source.absolute()
        return open_or_prepare(source, size, self.watch).shared()

    def submit(self, title: str, words: Sequence[object], variables: Mapping[str, str] = {}) -> str:
        """`words` follow `inkmill`. Returns the job's id."""
        plain = normalize("NFKD", title).encode("ascii", "ignore").decode()
        job = "-".join([*re.findall("[A-Za-z0-9]+", plain)[:6], uuid4().hex[:6]])
        command = shlex.join(["exec", self.setting.head.executable, "-m", "inkmill", *map(str, words)])
        self.jobs.submit(job, command, {**self.setting.variables, **variables})
        return job


@contextmanager
def _marked() -> Iterator[str]:
    """A node that finds this file has our very home or storage, and not one of the same name."""
    name = f"{PARTIAL}{uuid4().hex}"
    with ExitStack() as stack:
        for file in {storage.home() / name, storage.root() / name}:
            storage.write(file)
            stack.callback(file.unlink, missing_ok=True)
        yield name
