"""How MPI jobs end. Job.finish checks that no process is left."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from jobs import ACTOR, MPIEXEC, PREFIX, Result, Word, run, script, start

DIRECT = (MPIEXEC, "-n", 3, ACTOR)
# The script stays between mpiexec and the MPI program, and passes its status on.
WRAPPED = (*script(3, '"$0" "$@"; exit $?'), ACTOR)
WITHOUT_PIDFD = (PREFIX / "tests/environments/refuse", "pidfd_open", "--")
launchers = pytest.mark.parametrize("launcher", [DIRECT, WRAPPED], ids=["direct", "wrapped"])


def verdict(result: Result) -> tuple[int, list[str]]:
    """The status, and mpiexec's messages about ranks without the host's name."""
    return result.status, [
        " ".join(found) for found in re.findall(r"godwit: (rank \d+) on \S*[^: ] (.*)", result.errors)
    ]


def test_without_mpiexec() -> None:
    assert run(ACTOR).output.startswith("rank 0 of 1 ")
    assert run(ACTOR, "abort", 9).status == 9


@launchers
@pytest.mark.parametrize(("code", "status"), [(42, 42), (0, 0), (256, 1), (-1, 255)])
def test_abort(launcher: tuple[Word, ...], code: int, status: int) -> None:
    result = run(*launcher, "abort", code)
    assert verdict(result) == (status, [f"rank 2 aborted the job with code {code}."])
    assert "last words" in result.lines


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_crash(number: int, tmp_path: Path) -> None:
    status, (message,) = verdict(run(*DIRECT, "signal", f"{number:d}", cwd=tmp_path))
    assert status == 128 + number
    assert message.startswith(f"rank 2 was killed by signal {number:d} ")


@launchers
@pytest.mark.parametrize(("code", "status"), [(0, 1), (5, 5)])
def test_exit_without_finalize(launcher: tuple[Word, ...], code: int, status: int) -> None:
    expected = f"rank 2 exited with status {code} without calling MPI_Finalize."
    assert verdict(run(*launcher, "exit", code)) == (status, [expected])


@pytest.mark.parametrize(
    "command",
    [
        (*DIRECT, "exec"),
        (*script(3, '"$0" signal 9; sleep 600'), ACTOR),
        (*script(3, '"$0" signal 9; "$0"; sleep 600'), ACTOR),
        (*WITHOUT_PIDFD, *script(3, '"$0" signal 9; sleep 600'), ACTOR),
        (*WITHOUT_PIDFD, *script(3, '"$0" signal 9 & exec sleep 600'), ACTOR),
    ],
    ids=["exec", "script-goes-on", "script-runs-another", "old-kernel", "old-kernel-never-reaped"],
)
def test_a_rank_outlives_its_mpi_process(command: tuple[Word, ...]) -> None:
    status, (message,) = verdict(run(*command))
    assert status == 1
    assert message.startswith("rank 2 lost its MPI process")


@pytest.mark.parametrize("deserter", ["true", "sleep 0.1"])
def test_a_rank_exits_before_init(deserter: str) -> None:
    status, (message,) = verdict(run(*DIRECT, ":", *deserter.split()))
    assert status == 1
    assert message.startswith("rank 3 exited without calling MPI_Init")


@launchers
@pytest.mark.parametrize("act", ["late-exit", "late-exec", "fork"])
def test_clean_ends(launcher: tuple[Word, ...], act: str) -> None:
    result = run(*launcher, act)
    assert (verdict(result), len(result.lines)) == ((0, []), 3)


def test_a_ranks_mpi_child_is_a_job_of_its_own() -> None:
    result = run(*DIRECT, "child")
    assert (result.status, result.errors) == (0, "")
    assert [line.split(" pid")[0] for line in result.lines] == [
        "rank 0 of 1",
        "rank 0 of 3",
        "rank 1 of 3",
        "rank 2 of 3",
    ]


def test_a_failure_after_finalize_lets_the_others_finish() -> None:
    first = (*script(1, '"$0"; read _; echo finished'), ACTOR)
    with start(*first, ":", ACTOR, "late-exit", 3, stdin=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
        job.read_until("exited with status 3 after MPI_Finalize.\n")
        result = job.finish("\n")
    assert result.status == 3
    assert "finished" in result.lines


@launchers
@pytest.mark.parametrize("victim", ["rank", "mpiexec"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_killed_from_outside(launcher: tuple[Word, ...], victim: str, number: int, tmp_path: Path) -> None:
    with start(*launcher, "hang", cwd=tmp_path, env={"TMPDIR": str(tmp_path)}) as job:
        rank = int(job.read_lines(3)[1].split()[-1])
        # Memory that has no name in the file system goes with the last process that maps it.
        shared = [line for line in Path(f"/proc/{rank}/maps").read_text().splitlines() if " rw-s " in line]
        assert all("/memfd:" in line for line in shared)
        os.kill(rank if victim == "rank" else job.process.pid, number)
        result = job.finish()
    assert result.status == (128 + number if victim == "rank" else -number)
    assert victim == "mpiexec" or "godwit: rank 1 on " in result.errors
    assert not list(tmp_path.iterdir())


def test_as_an_ordinary_user() -> None:
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        for part in ("bin", "lib"):
            shutil.copytree(PREFIX / part, Path(folder) / part, symlinks=True)
        shutil.copy(ACTOR, folder)
        Path(folder).chmod(0o755)
        command = ("bin/mpiexec", "-n", 2, "./actor")
        assert run(*command, cwd=folder, env={"LD_LIBRARY_PATH": f"{folder}/lib"}, **user).status == 0
        assert run(*command, "signal", 9, cwd=folder, env={"LD_LIBRARY_PATH": folder}, **user).status == 137
