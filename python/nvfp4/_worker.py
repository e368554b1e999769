"""Runs the compiler and the simulator in child processes.

Neither can be stopped half way, so Ctrl-C kills the child. A crash ends only
the child, too, and each child can simulate a different chip.
"""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

T = TypeVar("T")

_START = f"""\
import sys
sys.path[:] = sys.argv[2:]
from {__name__} import serve
serve(int(sys.argv[1]))"""


def serve(descriptor: int) -> None:
    """The child's main loop."""

    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = connection.recv()
            try:
                connection.send((function(*arguments), None))
            except Exception as error:
                connection.send((None, error))


class _Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path],
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )

    def request(self, *job: Any) -> tuple[Any, Exception | None]:
        try:
            self.connection.send(job)
            reply: tuple[Any, Exception | None] = self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"status {status}"
            return None, RuntimeError(f"nvfp4's worker process died ({cause})")
        return reply

    def take_log(self) -> str:
        self.log.seek(0)
        text = self.log.read().decode(errors="replace")
        self.log.seek(0)
        self.log.truncate()
        return text

    def kill(self) -> None:
        # The first signal lets the compiler remove its temporary files.
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                os.killpg(self.process.pid, number)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(1)
        self.close()

    def close(self) -> None:
        self.connection.close()
        self.log.close()
        self.process.__exit__(None, None, None)


#: By their target and settings, which a simulator reads only once.
_idle: dict[tuple[object, ...], list[_Worker]] = {}


def _end_idle(end: Callable[[_Worker], None]) -> None:
    for workers in _idle.values():
        while workers:
            end(workers.pop())


atexit.register(_end_idle, _Worker.kill)
os.register_at_fork(after_in_child=lambda: _end_idle(_Worker.close))


def call(target: str, function: Callable[..., T], *arguments: Any) -> T:
    """Calls `function` in a child. What it prints joins its error, or our stderr."""
    settings = [item for item in os.environ.items() if item[0].startswith("NVFP4_SIM")]
    idle = _idle.setdefault((target, *sorted(settings)), [])
    try:
        worker = idle.pop()
    except IndexError:
        worker = _Worker()
    if worker.process.poll() is not None:
        worker.close()
        worker = _Worker()

    result: T
    try:
        result, error = worker.request(function, arguments)
        log = worker.take_log()
    except BaseException:
        worker.kill()
        raise
    # After a fault, a simulated context refuses all further work.
    if isinstance(error, RuntimeError):
        worker.kill()
    else:
        idle.append(worker)
    if error:
        raise type(error)(f"{error}\n{log}".strip()) if log else error
    if log:
        sys.stderr.write(log)
    return result
