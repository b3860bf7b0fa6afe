"""Starts commands for the tests, and proves that each leaves nothing behind."""

import os
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

SOURCE = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ.get("TEST_PREFIX", SOURCE / "build"))
MPIEXEC = PREFIX / "bin/mpiexec"
ACTOR = PREFIX / "tests/commands/actor"
BOOT_PROBE = PREFIX / "tests/commands/boot_probe"
HANG = 60  # seconds after which a test counts as hung

Word = str | int | Path


class Result(NamedTuple):
    status: int
    output: str
    errors: str

    @property
    def lines(self) -> list[str]:
        return sorted(self.output.splitlines())


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + HANG
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def process_state(pid: int) -> str:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Job:
    """A command in a session of its own. A mark in its environment identifies all that descends from it."""

    def __init__(self, command: tuple[Word, ...], env: dict[str, str] | None = None, **options: Any) -> None:
        self.mark = uuid.uuid4().hex
        outer = ("GODWIT_", "SLURM_", "PBS_", "LSB_", "PE_HOSTFILE", "FLUX_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            [str(word) for word in command],
            env=inherited | {"TEST_MARK": self.mark} | (env or {}),
            start_new_session=True,
            bufsize=0,
            **(streams | options),
        )

    def processes(self) -> list[int]:
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self.mark.encode() in (folder / "environ").read_bytes():
                    found.append(int(folder.name))
        return found

    def describe(self) -> str:
        lines = ["The job's processes, each with its name, state, parent and command:"]
        for pid in self.processes():
            with suppress(OSError):
                words = Path(f"/proc/{pid}/cmdline").read_bytes().rstrip(b"\0").split(b"\0")
                name, _, rest = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
                lines.append(f"{name}) {' '.join(rest.split()[:2])} {words}")
        return "\n".join(lines)

    def named(self, name: str) -> list[int]:
        found = []
        for pid in self.processes():
            with suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == f"{name}\n":
                    found.append(pid)
        return found

    def read_until(self, end: str) -> str:
        assert self.process.stdout
        text = b""
        while not text.endswith(end.encode()):
            byte = self.process.stdout.read(1)
            assert byte, text
            text += byte
        return text.decode()

    def read_lines(self, count: int) -> list[str]:
        return sorted(self.read_until("\n").rstrip("\n") for _ in range(count))

    def finish(self, text: str | None = None) -> Result:
        output, errors = self.process.communicate(None if text is None else text.encode())
        # Only a SIGKILL lets mpiexec end before its job has.
        if self.process.returncode == -signal.SIGKILL:
            wait_until(lambda: not self.processes())
        else:
            assert not self.processes(), self.describe()
        return Result(self.process.returncode, (output or b"").decode("latin-1"), (errors or b"").decode("latin-1"))


@contextmanager
def start(*command: Word, **options: Any) -> Iterator[Job]:
    def hung(*_: object) -> None:
        raise TimeoutError(f"{command}\n{job.describe()}")

    job = Job(command, **options)
    signal.signal(signal.SIGALRM, hung)
    signal.alarm(HANG)
    with job.process:
        try:
            yield job
        finally:
            signal.alarm(0)
            for pid in job.processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            job.process.kill()


def run(*command: Word, **options: Any) -> Result:
    with start(*command, **options) as job:
        return job.finish()


def script(ranks: int, text: str) -> tuple[Word, ...]:
    """The command that runs a shell script as each rank."""
    return MPIEXEC, "-n", ranks, "sh", "-c", text
