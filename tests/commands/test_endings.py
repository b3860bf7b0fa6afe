"""A signal from outside leaves time for a checkpoint, and SIGKILL leaves no rank. See test_agents for the hosts."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from jobs import ACTOR, MPIEXEC, PREFIX, run, script, start, wait_until
from sanitizers import plain_only

PROGRAM = PREFIX / "tests/commands/checkpointing"
WRAPPED = ("sh", "-c", '"$0" "$@"; true', "sh", "-c", '"$0" "$@"; true', PROGRAM)
LOGIN = Path(__file__).with_name("login")
HOSTS = ("--launcher-exec", LOGIN, "--fan-out", 1, "--host", "localhost,233.252.0.1,233.252.0.2:2")
PAST_A_FAILED_JOB = 2.3  # seconds: longer than mpiexec gives a failed job, and than a rank outlives a lost peer
ENDLESS = {"GODWIT_GRACE_PERIOD": "86400"}


def children_named(name, parents):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            pid, _, rest = path.read_text().partition(f" ({name}) ")
            if rest and int(rest.split()[1]) in parents:
                found.append(int(pid))
    return found


def canaries_of(job):
    """They have no environment, and so no mark."""
    return children_named("godwit-canary", job.named("mpiexec"))


def signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def signal_as(sender, job):
    if sender == "scheduler":
        # Stopping them makes the signals simultaneous, however slow this test is.
        signal_all(launchers := job.named("mpiexec"), signal.SIGSTOP)
        signal_all(job.processes() + canaries_of(job), signal.SIGTERM)
        signal_all(launchers, signal.SIGCONT)
    elif sender == "pidof":
        signal_all(job.named("mpiexec") + job.named("godwit-keeper"), signal.SIGTERM)
    elif sender == "agent":
        os.kill(max(set(job.named("mpiexec")) - {job.process.pid}), signal.SIGTERM)
    else:
        job.process.terminate()
    if sender == "timeout":
        os.killpg(job.process.pid, signal.SIGTERM)


def test_ranks_finish_their_checkpoints(tmp_path):
    """The jobs run side by side, so that they share one wait."""
    cases = [
        ("user", (MPIEXEC, "-n", 4, PROGRAM), 1, 4),
        ("timeout", (MPIEXEC, "-n", 2, *WRAPPED), 1, 2),
        ("pidof", (MPIEXEC, "-n", 2, *WRAPPED), 1, 2),
        ("user", (MPIEXEC, *HOSTS, *WRAPPED), 3, 4),
        ("scheduler", (MPIEXEC, *HOSTS, *WRAPPED), 3, 4),
        ("agent", (MPIEXEC, *HOSTS, PROGRAM), 3, 4),
        ("user", (MPIEXEC, "-n", 2, *WRAPPED, "spawn"), 2, 4),
    ]
    with ExitStack() as stack:
        jobs = []
        for _, command, keepers, ranks in cases:
            jobs.append(job := stack.enter_context(start(*command, cwd=tmp_path)))
            assert job.read_lines(ranks) == ["ready"] * ranks
            wait_until(lambda job=job, keepers=keepers: len(canaries_of(job)) == keepers)
        for job, (sender, *_) in zip(jobs, cases, strict=True):
            signal_as(sender, job)
        time.sleep(PAST_A_FAILED_JOB)
        (tmp_path / "go").touch()
        for job, case in zip(jobs, cases, strict=True):
            result = job.finish()
            assert result.lines == ["saved"] * (case[3] // 2) + ["saving"] * (case[3] // 2), (case, result)
            assert result.status == (128 + signal.SIGTERM if case[0] == "agent" else -signal.SIGTERM)


def test_a_scheduler_may_signal_one_rank_well_before_the_rest(tmp_path):
    """The script signals rank 1, and the rest of the job only once that has been reaped."""
    (scheduler := tmp_path / "scheduler").write_text(
        'until [ -s pid.0 ] && [ -s pid.1 ] && [ -s rest ]; do sleep 0.01; done\nkill "$(cat pid.1)"\n'
        'while [ -e "/proc/$(cat pid.1)" ]; do :; done\nsleep 0.05\nkill "$(cat pid.0)" $(cat rest)\n'
    )
    rank = ("sh", "-c", 'echo $$ > "pid.$PMI_RANK"; exec "$0"', PROGRAM)
    allocation = {"SLURM_JOB_ID": "1"}
    with start(MPIEXEC, "-rmk", "user", "--host", "localhost:2", *rank, cwd=tmp_path, env=allocation) as job:
        job.read_lines(2)
        wait_until(lambda: canaries_of(job))
        (tmp_path / "rest").write_text(" ".join(map(str, [*canaries_of(job), job.process.pid])))
        subprocess.run(["sh", scheduler], cwd=tmp_path, check=True)
        (tmp_path / "go").touch()
        assert job.finish().lines == ["saved", "saving"]


def test_a_checkpoint_outlasts_its_reader_and_its_link(tmp_path):
    (relay := tmp_path / "relay").write_text('#!/bin/sh\nshift\n"$@" | env --default-signal cat\n')
    relay.chmod(0o755)
    command = (MPIEXEC, "--launcher-exec", relay, "--host", "localhost:2,233.252.0.1", PROGRAM)
    with start(*command, cwd=tmp_path, env={"GODWIT_GRACE_PERIOD": "50"}) as job:
        job.read_lines(3)
        wait_until(lambda: len(canaries_of(job)) == 2)
        signal_as("scheduler", job)
        job.read_lines(1)
        job.process.stdout.close()
        time.sleep(1)
        (tmp_path / "go").touch()
        wait_until(lambda: len(list(tmp_path.glob("saved-*"))) == 2)
        job.process.terminate()
        assert job.process.wait() == -signal.SIGTERM


@pytest.mark.parametrize("hosts", [("-n", 4), HOSTS], ids=["here", "agents"])
def test_a_second_signal_ends_the_job_at_once(hosts, tmp_path):
    with start(MPIEXEC, *hosts, *WRAPPED, cwd=tmp_path, env=ENDLESS) as job:
        job.read_lines(4)
        job.process.terminate()
        assert job.read_lines(2) == ["saving"] * 2
        job.process.terminate()
        assert job.finish().status == -signal.SIGTERM


def test_the_grace_period_ends(tmp_path):
    with start(MPIEXEC, *HOSTS, PROGRAM, cwd=tmp_path, env={"GODWIT_GRACE_PERIOD": "0"}) as job:
        job.read_lines(4)
        job.process.terminate()
        assert job.finish().status == -signal.SIGTERM


def test_a_failed_job_has_no_grace_period(tmp_path):
    with start(MPIEXEC, *HOSTS, PROGRAM, cwd=tmp_path, env=ENDLESS) as job:
        job.read_lines(4)
        os.kill(job.named("checkpointing")[0], signal.SIGKILL)
        assert job.finish().status == 128 + signal.SIGKILL


def test_a_signal_that_ranks_were_started_to_ignore_ends_them():
    command = ("env", "--ignore-signal=INT", *script(1, "echo; exec sleep 600"))
    with start(*command, env=ENDLESS) as job:
        job.read_lines(1)
        job.process.send_signal(signal.SIGINT)
        assert job.finish().status == 128 + signal.SIGINT


@pytest.mark.parametrize(
    ("words", "ranks"),
    [
        ((*HOSTS, *WRAPPED), 4),
        (("-n", 2, "-x", "GODWIT_PROGRESS=manual", *WRAPPED), 2),
        (("-n", 2, *WRAPPED, "before-init"), 2),
        (("-n", 2, *WRAPPED, "spawn"), 4),
        (("-n", 2, sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", PROGRAM), 2),
    ],
    ids=["agents", "manual", "before-init", "spawned", "descriptors-closed"],
)
def test_no_rank_outlives_all_that_guard_it(words, ranks, tmp_path):
    with start(MPIEXEC, *words, cwd=tmp_path) as job:
        job.read_lines(ranks)
        guards = job.named("mpiexec") + job.named("godwit-keeper")
        signal_all(guards, signal.SIGSTOP)
        signal_all(guards, signal.SIGKILL)
        job.finish()


@pytest.mark.parametrize("command", [(MPIEXEC, "-n", 1, *WRAPPED), (PROGRAM,)], ids=["mpiexec", "alone"])
def test_a_spawned_job_ends_with_its_parents(command, tmp_path):
    with start(*command, "spawn", cwd=tmp_path) as job:
        job.read_lines(3)
        guards = [job.process.pid, *children_named("godwit-keeper", [job.process.pid])]
        signal_all(guards, signal.SIGSTOP)
        signal_all(guards, signal.SIGKILL)
        job.finish()


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_mpiexec_needs_no_standard_descriptor(closed):
    rank = ("sh", "-c", 'cat && echo out && echo error >&2 && exec "$0"', ACTOR)
    assert run("sh", "-c", f'exec "$@" {closed}', "sh", MPIEXEC, *HOSTS, *rank).status == 0


def test_output_past_the_limit_on_file_sizes_fails_the_job(tmp_path):
    limited = ("sh", "-c", 'ulimit -f 1; exec "$@" >output', "sh", MPIEXEC, *HOSTS)
    assert run(*limited, "true", cwd=tmp_path) == (0, "", "")
    result = run(*limited, "seq", 10000, cwd=tmp_path)
    assert (result.status, "File too large" in result.errors) == (1, True)


@plain_only
def test_interrupted_calls_are_made_again():
    env = {"LD_PRELOAD": str(PREFIX / "tests/commands/libinterrupting.so")}
    command = (MPIEXEC, "--launcher=fork", "--fan-out=1", "--host=a,b,c", "sh", "-c", 'cat; "$0"; exit 3', ACTOR)
    with start(*command, env=env, stdin=subprocess.PIPE) as job:
        result = job.finish("input\n")
    assert (result.status, len(result.lines), result.lines[0]) == (3, 4, "input")
