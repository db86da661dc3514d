"""Running the Ray application's entry points as child processes, and leaving none behind.

A child runs in a session of its own, so the terminal's Ctrl-C reaches only us. The end of its standard input asks it
to stop, which also happens if we are killed outright.
"""

import ctypes
import errno
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from inkmill.errors import InkmillError

_PACKAGE = Path(__file__).parent
# In a wheel the application's folders are data inside the package; in a checkout they stand beside it.
APPLICATION = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
_PR_SET_CHILD_SUBREAPER = 36
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# glibc keeps the scraps beside aligned blocks in caches, where they stop freed tensors from merging, and refining takes
# 200 MB more. It reads this only as a process starts. Small operations get slower, so training goes without.
LEAN_HEAP = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    log: Path
    scratch: Path  # Its current folder, which is removed after it.

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def ask_to_stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def failure(self, what: str) -> InkmillError:
        return InkmillError(f"{what} ended unexpectedly (exit status {self.process.returncode}); see {self.log}")


def restart_with_lean_heap() -> None:
    if not LEAN_HEAP.keys() & os.environ.keys():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, **LEAN_HEAP})


def entry_point(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", module, *arguments]


@contextmanager
def child(
    command: Sequence[str], log: Path, *, inherit: Sequence[int] = (), variables: Mapping[str, str] = {}
) -> Iterator[Child]:
    """Run a command in an empty folder, where nothing of the user's can shadow our modules."""
    log.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform == "linux":  # Orphans become ours to reap: a container's first process may never do it.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Ray's socket paths lie below this folder and may not pass 107 bytes, which a user's TMPDIR often would.
    with TemporaryDirectory(prefix="ink", dir="/tmp", ignore_cleanup_errors=True) as scratch, log.open("ab") as output:
        inherited = [str(Path(path).absolute()) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=scratch,
            env={**os.environ, **variables, "PYTHONPATH": os.pathsep.join([str(APPLICATION), *inherited])},
            start_new_session=True,
            pass_fds=inherit,
        )
        with process:
            try:
                yield Child(process, log, Path(scratch))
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


def when_asked_to_stop(act: Callable[[], object]) -> None:
    """The child's side of `Child.ask_to_stop`."""

    def watch() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        act()

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def on_signals(act: Callable[[int], object]) -> Iterator[None]:
    """Handle SIGINT, SIGTERM and, unless under `nohup`, SIGHUP."""
    wanted = [number for number in _SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN]
    former = {number: signal.signal(number, lambda number, _: act(number)) for number in wanted}
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


def listening(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def free_port(port: int = 0, host: str = "127.0.0.1") -> int:
    """The port if nothing listens on it; for 0, any such port."""
    try:
        with listening(host, port) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        option = "--host" if error.errno == errno.EADDRNOTAVAIL else "--port"
        raise InkmillError(f"cannot listen on {host}, port {port} ({reason}); choose another {option}") from None
