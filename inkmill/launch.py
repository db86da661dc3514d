"""Running the Ray application's entry points as child processes, and leaving none behind.

A child runs in a session of its own, so the terminal's Ctrl-C reaches only us. The end of its standard input asks it
to stop, which also happens if we are killed outright.
"""

import ctypes
import json
import math
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import IO

import psutil

from inkmill.errors import InkmillError
from inkmill.events import Event
from inkmill.interrupts import on_signals

_PACKAGE = Path(__file__).parent
# In a wheel the application's folders are data inside the package; in a checkout they stand beside it.
APPLICATION = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
CHANNEL_VARIABLE = "INKMILL_CHANNEL"  # The descriptor on which a child tells us things.
REMOTE_VARIABLE = "INKMILL_USES_URIS"
_FINISH_SECONDS = 30
_LAST_LINES = 40
_PR_SET_CHILD_SUBREAPER = 36


class Child:
    def __init__(self, process: subprocess.Popen[bytes], log: Path | None, channel: IO[bytes]) -> None:
        self.process, self.log = process, log
        self.error: str | None = None  # The reason that it gave for ending.
        self._events = SimpleQueue[Event | None]()
        self._closed = False
        threading.Thread(target=self._read, args=[channel], daemon=True).start()

    def _read(self, channel: IO[bytes]) -> None:
        with channel, suppress(ValueError):  # A killed child may leave half a line.
            for line in channel:
                self._events.put(json.loads(line))
        self._events.put(None)

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def listen(self, seconds: float = math.inf) -> Iterator[Event]:
        """What it tells us for so long, or until it fails or ends."""
        deadline = time.monotonic() + seconds
        while not (self._closed or self.error) and (left := deadline - time.monotonic()) > 0:
            with suppress(Empty):
                if (event := self._events.get(timeout=min(left, 1))) is None:
                    self._closed = True
                elif event["kind"] == "error":
                    self.error = event["message"]
                else:
                    yield event

    @property
    def is_over(self) -> bool:
        return self._closed or self.error is not None

    def ask_to_stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def let_finish(self) -> None:
        """A private cluster is simply killed. On a shared one, the child first gives back what it has reserved."""
        self.wait(_FINISH_SECONDS * in_job())

    def failure(self, what: str) -> InkmillError:
        if self.error:
            return InkmillError(self.error)
        self.wait(1)
        if self.log and in_job():  # The file is on a node, out of the user's sight.
            with self.log.open(errors="replace") as lines:
                sys.stderr.writelines(deque(lines, _LAST_LINES))
        see = "the lines above" if in_job() else self.log
        return InkmillError(f"{what} ended unexpectedly (exit status {self.process.returncode}); see {see}")


def in_job() -> bool:
    """Whether Ray Jobs started this command. Its children then join that cluster, and start none."""
    return JOB_VARIABLE in os.environ


def stage(folder: Path) -> Path:
    """All our code and nothing else, laid out as in a checkout, for Ray to ship."""
    for source in (_PACKAGE, *(APPLICATION / name for name in ("cluster", "serving", "trainers", "tuning"))):
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__", "_app"))
    return folder


def application(
    module: str, *arguments: str, log: Path | None, inherit: Sequence[int] = (), variables: Mapping[str, str] = {}
) -> AbstractContextManager[Child]:
    """One of the Ray application's entry points. Without a log, it writes to our standard error."""
    from inkmill import places, storage

    ours = {storage.HOME_VARIABLE: str(storage.home()), REMOTE_VARIABLE: "1" * places.any_remote_in_use()}
    command = [sys.executable, "-m", module, *arguments]
    return child(command, log, inherit=inherit, variables={**variables, **ours})


@contextmanager
def child(
    command: Sequence[str], log: Path | None, *, inherit: Sequence[int] = (), variables: Mapping[str, str] = {}
) -> Iterator[Child]:
    """Run a command in an empty folder, where nothing of the user's can shadow our modules."""
    if sys.platform == "linux":  # Orphans become ours to reap: a container's first process may never do it.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    inherited = [str(Path(path).absolute()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    with ExitStack() as stack:
        # Ray's socket paths lie below this folder and may not pass 107 bytes, which a user's TMPDIR often would.
        scratch = stack.enter_context(TemporaryDirectory(prefix="ink", dir="/tmp", ignore_cleanup_errors=True))
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
        output = stack.enter_context(log.open("ab")) if log else sys.stderr
        ours, theirs = os.pipe()  # Unlike a file, it still works when the disk is full.
        paths = os.pathsep.join([str(APPLICATION), *inherited])
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=scratch,
            env={**os.environ, **variables, "PYTHONPATH": paths, CHANNEL_VARIABLE: str(theirs)},
            start_new_session=True,
            pass_fds=[*inherit, theirs],
        )
        os.close(theirs)
        with process:
            try:
                yield Child(process, log, os.fdopen(ours, "rb"))
            finally:
                with on_signals(lambda _: None):  # One more Ctrl-C must not cut the clearing up short.
                    end_session(process.pid)


def end_session(session: int) -> None:
    """Kill and reap every process of a session that we began. Ray's workers leave its process group, but not it."""
    while members := [process for process in psutil.process_iter() if _remains_in(process, session)]:
        for process in members:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(members, timeout=0.1)


def _remains_in(process: psutil.Process, session: int) -> bool:
    try:
        return os.getsid(process.pid) == session and (process.status() != "zombie" or process.ppid() == os.getpid())
    except OSError, psutil.Error:
        return False
