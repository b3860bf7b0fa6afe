"""Standard output, error and input, through pipes, files and terminals."""

import fcntl
import os
import pty
import random
import signal
import subprocess
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from jobs import MPIEXEC, Job, Word, process_state, run, script, start, wait_until

# Each rank writes lines of its own digit, in pieces that ignore where the lines end.
CHOPPER = """
import os, random, sys
rank = os.environ["PMI_RANK"]
random.seed(rank)
text = b"".join(rank.encode() * int(length) + b"\\n" for length in sys.argv[1:])
while text:
    text = text[os.write(1, text[:random.choice([1, 7, 100, 4096, 70000])]):]
"""

INTERRUPT_COUNTER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready")
while signal.sigwait([signal.SIGINT]):
    print("caught")
"""


@pytest.mark.parametrize("tagged", [False, True])
def test_lines_stay_whole_and_in_order(tagged: bool) -> None:
    lengths = [1, 80, 4095, 4096, 65535, 65536, 3, 1_000_000, 200_000, *range(1, 300)]
    result = run(MPIEXEC, "-n", 4, *["--tag-output"] * tagged, sys.executable, "-c", CHOPPER, *lengths)
    lines = result.output.splitlines()
    assert len(lines) == 4 * len(lengths)
    for rank in "0123":
        assert [line for line in lines if line[-1] == rank] == [f"[{rank}] " * tagged + rank * n for n in lengths]


def test_one_ranks_bytes_pass_unchanged(tmp_path: Path) -> None:
    data = random.Random(1).randbytes(1_000_000)
    (tmp_path / "in").write_bytes(data)
    with (tmp_path / "in").open("rb") as source, (tmp_path / "out").open("wb") as target:
        assert run(MPIEXEC, "-n", 3, "cat", stdin=source, stdout=target).status == 0
    assert (tmp_path / "out").read_bytes() == data


def test_last_lines_without_newline_are_kept_apart() -> None:
    assert run(*script(3, "printf end$PMI_RANK")).lines == ["end0", "end1", "end2"]


def test_output_and_errors_stay_apart_or_in_order() -> None:
    command = script(1, "echo 1; echo 2 >&2; echo 3; echo 4 >&2")
    assert run(*command) == (0, "1\n3\n", "2\n4\n")
    assert run(*command, stderr=subprocess.STDOUT).output == "1\n2\n3\n4\n"


def test_a_prompt_shows_and_only_rank_0_reads() -> None:
    asker = '[ $PMI_RANK = 0 ] && printf "name? "; read name; echo "$PMI_RANK:$name"'
    with start(*script(3, asker), stdin=subprocess.PIPE) as job:
        shown = job.read_until("name? ")
        assert sorted((shown + job.finish("Ada\n").output).replace("name? ", "").split()) == ["0:Ada", "1:", "2:"]


def test_an_unfinished_line_does_not_block_a_rank_that_it_waits_for(tmp_path: Path) -> None:
    for name in ("go", "done"):
        os.mkfifo(tmp_path / name)
    waiter, talker = "printf working; cat done; echo finished", "cat go; seq 100000; : >done"
    with start(*script(1, waiter), ":", "sh", "-c", talker, cwd=tmp_path) as job:
        job.read_until("working")
        (tmp_path / "go").write_text("")
        assert job.finish().lines == sorted(["", "finished", *map(str, range(1, 100001))])


def test_a_full_stdio_buffer_is_no_prompt(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "go")
    blocks = "dd if=/dev/zero bs=4096 count=1 status=none; sleep 0.2; : >go; read _; echo"
    with start(*script(1, blocks), ":", "sh", "-c", "cat go; echo other", cwd=tmp_path, stdin=subprocess.PIPE) as job:
        assert job.read_lines(1) == ["other"]
        assert job.finish("\n").output == "\0" * 4096 + "\n"


def test_unread_input_is_left_for_the_next_command() -> None:
    with start("sh", "-c", '"$0" -n 2 true; cat', MPIEXEC, stdin=subprocess.PIPE) as job:
        assert job.finish("kept\n").output == "kept\n"


def test_memory_is_bounded_without_newlines() -> None:
    with start(MPIEXEC, "-n", 1, "cat", "/dev/zero") as job:
        assert job.process.stdout
        total = 0
        while total < 200_000_000:
            total += len(job.process.stdout.read(1 << 20))
        peak = Path(f"/proc/{job.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        assert int(peak) < 50_000


def test_a_reader_that_leaves_ends_the_job_quietly() -> None:
    result = run("bash", "-c", 'set -o pipefail; "$0" -n 2 yes : sleep 600 | head -n 1', MPIEXEC)
    assert result == (128 + signal.SIGPIPE, "y\n", "")


def test_a_full_disk_fails_the_job() -> None:
    with Path("/dev/full").open("wb") as full:
        result = run(*script(2, "echo result"), stdout=full)
    assert result.status == 1
    assert "No space left" in result.errors


def test_a_late_reader_gets_everything() -> None:
    with start(*script(2, "seq 10000")) as job:
        wait_until(lambda: job.processes() == [job.process.pid] and process_state(job.process.pid) == "S")
        assert job.finish().lines == sorted(2 * [str(number) for number in range(1, 10001)])


@pytest.mark.parametrize("cause", ["timeout 0.2 sleep 600", "--timeout 0.2 sleep 600"])
def test_a_stalled_reader_does_not_keep_a_failed_job_alive(cause: str) -> None:
    with start(MPIEXEC, "-n", 2, "yes", ":", *cause.split()) as job:
        assert job.process.wait() == 124
        assert "godwit: " in job.finish().errors


class Terminal:
    def __init__(self, master: int, job: Job) -> None:
        self.master, self.job = master, job

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, end: str) -> str:
        text = b""
        while not text.endswith(end.encode()):
            text += os.read(self.master, 1)
        return text.decode()


@contextmanager
def on_terminal(*command: Word) -> Iterator[Terminal]:
    def take_terminal() -> None:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGTTIN):
            signal.signal(number, signal.SIG_DFL)

    master, slave = pty.openpty()
    try:
        with start(*command, stdin=slave, stdout=slave, stderr=slave, preexec_fn=take_terminal) as job:
            yield Terminal(master, job)
    finally:
        os.close(master)
        os.close(slave)


def test_a_terminal_reaches_the_rank() -> None:
    with on_terminal(
        *script(1, '[ -t 0 ] && [ -t 1 ] && printf "name? " && read name && echo "hello $name"')
    ) as terminal:
        terminal.expect("name? ")
        terminal.type("Ada\n")
        assert terminal.expect("hello Ada\r\n") == "Ada\r\nhello Ada\r\n"
        assert terminal.job.finish().status == 0


def test_control_c_reaches_each_rank_once() -> None:
    with on_terminal(
        MPIEXEC, "-x", "GODWIT_GRACE_PERIOD=1", "-n", 2, sys.executable, "-c", INTERRUPT_COUNTER
    ) as terminal:
        terminal.expect("ready")
        terminal.expect("ready")
        terminal.type("\x03")
        assert terminal.job.finish().status == -signal.SIGINT
        terminal.type("#")
        screen = terminal.expect("#")
        assert screen.count("caught") == 2
        assert "mpiexec got signal 2" in screen


def test_a_stalled_terminal_does_not_keep_the_job_alive() -> None:
    with on_terminal(MPIEXEC, "--timeout", "0.2", "-n", 2, "yes") as terminal:
        assert terminal.job.finish().status == 124


def test_background_jobs_run_until_they_read_the_terminal() -> None:
    lines = """
        "$0" -n 2 echo quiet & wait $!; echo "first $?"
        "$0" -n 1 sh -c 'read name; echo "hello $name"' & wait $!; echo "second $?"; fg
    """
    with on_terminal("bash", "-mc", lines, MPIEXEC) as terminal:
        terminal.expect("first 0")
        terminal.expect(f"second {128 + signal.SIGTTIN}")
        terminal.type("Ada\n")
        terminal.expect("hello Ada")
        assert terminal.job.finish().status == 0
