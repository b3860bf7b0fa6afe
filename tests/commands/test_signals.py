"""How jobs of any program end. Job.finish checks that no process is left."""

import os
import signal
import sys

import pytest
from jobs import MPIEXEC, Job, process_state, run, script, start, wait_until

# A rank with a child, an orphan in another session, and no respect for SIGTERM.
STUBBORN = "trap '' TERM; sleep 600 & (setsid sh -c 'echo ready; exec sleep 600' &); wait"


def default_signals() -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def keeper_of(job: Job) -> int:
    (pid,) = job.named("godwit-keeper")
    return pid


def test_the_first_failure_ends_the_job_and_sets_the_status() -> None:
    result = run(MPIEXEC, "-n", 2, "sleep", 600, ":", "sh", "-c", "echo why >&2; exit 7")
    assert result == (7, "", f"why\ngodwit: rank 2 on {os.uname().nodename} exited with status 7.\n")


def test_a_rank_that_ends_well_leaves_the_others_alone() -> None:
    assert run(MPIEXEC, "-n", 1, "true", ":", "sh", "-c", "sleep 0.1; echo done") == (0, "done\n", "")


def test_timeout() -> None:
    result = run(MPIEXEC, "--timeout", "0.1", "-n", 2, "sh", "-c", STUBBORN)
    assert result.status == 124
    assert "--timeout of 0.1 seconds" in result.errors


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM])
def test_an_ending_signal_reaches_the_ranks_and_then_mpiexec(number: int) -> None:
    rank = f"trap 'echo caught; exit' {number:d}; echo ready; while :; do sleep 0.01; done"
    with start(*script(2, f"ulimit -c 0; {rank}"), preexec_fn=default_signals) as job:
        job.read_lines(2)
        job.process.send_signal(number)
        result = job.finish()
    assert (result.status, result.lines) == (-number, ["caught"] * 2)
    assert f"mpiexec got signal {number:d}" in result.errors


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM])
def test_other_signals_only_pass_through(number: int) -> None:
    with start(*script(2, f"trap 'echo caught; exit' {number:d}; echo ready; while :; do sleep 0.01; done")) as job:
        job.read_lines(2)
        job.process.send_signal(number)
        assert job.finish() == (0, "caught\ncaught\n", "")


def test_nohup_is_respected() -> None:
    with start("nohup", *script(1, "trap exit USR1; echo ready; while :; do sleep 0.01; done")) as job:
        job.read_lines(1)
        job.process.send_signal(signal.SIGHUP)
        job.process.send_signal(signal.SIGUSR1)
        assert job.finish() == (0, "", "")


def test_stop_and_continue() -> None:
    # The kernel discards SIGTSTP in a process group that no shell could resume.
    shell = "import subprocess, sys, os; subprocess.run(sys.argv[1:], preexec_fn=os.setpgrp)"
    with start(sys.executable, "-c", shell, *script(1, "echo $$; exec sleep 600")) as job:
        rank = int(job.read_lines(1)[0])
        launcher = os.getpgid(rank)
        os.kill(launcher, signal.SIGTSTP)
        wait_until(lambda: process_state(launcher) == process_state(rank) == "T")
        os.kill(launcher, signal.SIGCONT)
        wait_until(lambda: process_state(launcher) == process_state(rank) == "S")


@pytest.mark.parametrize("victim", ["mpiexec", "group", "keeper"])
def test_sigkill_leaves_nothing(victim: str) -> None:
    with start(*script(2, STUBBORN)) as job:
        job.read_lines(2)
        keeper = keeper_of(job)
        wait_until(lambda: os.getsid(keeper) == keeper)
        os.kill({"mpiexec": job.process.pid, "group": -job.process.pid, "keeper": keeper}[victim], signal.SIGKILL)
        result = job.finish()
    assert result.status == (1 if victim == "keeper" else -signal.SIGKILL)


def test_ranks_die_even_if_mpiexec_and_the_keeper_are_killed_together() -> None:
    with start(*script(2, "echo ready; exec sleep 600")) as job:
        job.read_lines(2)
        keeper = keeper_of(job)
        os.kill(keeper, signal.SIGSTOP)
        job.process.kill()
        job.process.wait()
        os.kill(keeper, signal.SIGKILL)
        assert job.finish().status == -signal.SIGKILL


def test_what_ranks_leave_running_may_finish_and_is_then_killed() -> None:
    result = run(*script(1, "(sleep 0.01; echo late) & setsid sleep 600 &"))
    assert (result.status, result.output) == (0, "late\n")
    assert "left running are killed" in result.errors
