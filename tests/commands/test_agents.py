"""Jobs whose ranks are all behind agents. `login` stands in for ssh, and the hosts are multicast addresses set aside
for documentation. So nothing is looked up or contacted, and none can be this machine's own.

Job.finish checks that no process is left.
"""

import os
import pty
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from jobs import BOOT_PROBE, MPIEXEC, PREFIX, Job, Word, process_state, run, start, wait_until
from sanitizers import plain_only

LOGIN = Path(__file__).with_name("login")
HOSTS = [f"233.252.0.{number}" for number in (1, 2, 3)]
# Each host starts the next.
CHAIN = (MPIEXEC, "--launcher-exec", LOGIN, "--fan-out", 1, "--host", ",".join(HOSTS))
IMPATIENT = {"GODWIT_LINK_TIMEOUT": "2"}
STUBBORN = "trap '' TERM; (setsid sleep 600 &); echo $PMI_RANK $(cut -d' ' -f4 /proc/$PPID/stat); exec sleep 600"


def on_last(text: str, others: str = "exec sleep 600") -> tuple[Word, ...]:
    return *CHAIN, "sh", "-c", f'if [ "$PMI_RANK" = 2 ]; then {text}; else {others}; fi'


def agents_of(job: Job) -> list[int]:
    """By host, once the STUBBORN ranks run."""
    return [int(line.split()[1]) for line in job.read_lines(3)]


def launcher(folder: Path, text: str) -> Path:
    (folder / "launcher").write_text(f"#!/bin/sh\n{text}\n")
    (folder / "launcher").chmod(0o755)
    return folder / "launcher"


def test_an_agent_outlasts_its_input(tmp_path: Path) -> None:
    """srun closes its socket when the agent ends. With input unread, that loses the last of the output."""
    text = '{ cat; sleep 0.2; : >closed; } | { sh -c "$2 $3"; [ -e closed ] || : >early; }'
    command = (MPIEXEC, "--launcher-exec", launcher(tmp_path, text), "--host", HOSTS[0], "echo", "all")
    assert run(*command, cwd=tmp_path) == (0, "all\n", "")
    assert not (tmp_path / "early").exists()


def test_arguments_environment_and_folder_arrive_unchanged(tmp_path: Path) -> None:
    words = ["", "a b", "$HOME", "`id`", "*", "'\"\\", "line\nbreak", "--agent", "\udcff", "x" * 100_000]
    env = {f"ODD.{number}": word for number, word in enumerate(words)} | {"LC_ALL": "C.UTF-8"}
    show = (
        "import hashlib, os, sys; variables = sorted(v for v in os.environb.items() if b'MI_' not in v[0]"
        " and not v[0].startswith((b'MPI_', b'OMPI_', b'MV', b'PALS_', b'TEST_MARK')));"
        "print(hashlib.sha1(ascii((sys.argv, variables, os.getcwd(), os.umask(0))).encode()).hexdigest())"
    )
    command = ("-x", "A=a b", sys.executable, "-c", show, *words)
    options = {"env": env, "cwd": tmp_path, "umask": 0o27}
    assert run(*CHAIN, *command, **options) == (0, run(MPIEXEC, "-n", 1, *command, **options).output * 3, "")


def test_agents_form_a_tree_and_their_command_lines_hold_nothing_of_the_job(tmp_path: Path) -> None:
    hosts = [f"233.252.0.{number}" for number in range(1, 17)]
    command = (MPIEXEC, "--launcher-exec", LOGIN, "--host", ",".join(hosts), "-ppn", 2, BOOT_PROBE)
    result = run(*command, env={"TEST_LOG": str(tmp_path / "log")})
    assert (result.status, len(result.lines), result.errors) == (0, 32, "")
    expected = [f"{'root' if i < 8 else hosts[0]} {host} {MPIEXEC} --agent" for i, host in enumerate(hosts)]
    assert sorted((tmp_path / "log").read_text().splitlines()) == sorted(expected)


def test_mpiexec_may_have_any_path(tmp_path: Path) -> None:
    (folder := tmp_path / "it's $a\n(b) c/bin").mkdir(parents=True)
    folder.with_name("lib").symlink_to(PREFIX / "lib")
    assert run(shutil.copy(MPIEXEC, folder), *CHAIN[1:], "echo", "here") == (0, "here\n" * 3, "")


def test_this_machine_may_be_any_of_the_nodes() -> None:
    result = run(*CHAIN[:-1], f"{HOSTS[0]},localhost,{HOSTS[1]}", "sh", "-c", '"$0" && "$0"', BOOT_PROBE)
    assert result.lines == sorted([f"rank {rank}/3 program 0 local 0/1 nodes 3: 0 1 2" for rank in range(3)] * 2)


@plain_only
def test_a_folder_and_an_abi_apply_on_every_host(tmp_path: Path) -> None:
    (tmp_path / "sub").mkdir()
    command = ("-wdir", "sub", "--abi", "standard", "printenv", "PWD", "LD_AUDIT")
    result = run(*CHAIN, *command, cwd=tmp_path)
    assert result.lines == sorted([f"{tmp_path}/sub", f"{PREFIX}/lib/godwit/audit.so"] * 3)


def test_input_reaches_rank_0(tmp_path: Path) -> None:
    (tmp_path / "input").write_bytes(data := random.Random(1).randbytes(3_000_000))
    with (tmp_path / "input").open("rb") as file:
        assert run(*CHAIN, "cat", stdin=file) == (0, data.decode("latin-1"), "")
    assert run("sh", "-c", 'yes | "$@" head -1', "sh", *CHAIN) == (0, "y\n", "")


def test_a_prompt_shows_before_its_answer() -> None:
    with start(*CHAIN, "-n", 1, "sh", "-c", "printf 'Name? '; read name; echo $name", stdin=subprocess.PIPE) as job:
        job.read_until("Name? ")
        assert job.finish("Ada\n") == (0, "Ada\n", "")


def test_lines_stay_whole_and_in_order() -> None:
    result = run(*CHAIN, "-ppn", 2, "-l", "sh", "-c", "seq 50000; echo error >&2")
    lines = result.output.splitlines()
    for rank in range(6):
        assert [line for line in lines if line.startswith(f"[{rank}]")] == [f"[{rank}] {n}" for n in range(1, 50001)]
    assert (len(lines), sorted(result.errors.splitlines())) == (300000, [f"[{rank}] error" for rank in range(6)])


def test_unfinished_last_lines_stay_apart() -> None:
    assert run(*CHAIN, "-ppn", 2, "printf", "end").output == "\n".join(["end"] * 6)


def test_ranks_see_a_terminal_if_mpiexec_does() -> None:
    ours, theirs = pty.openpty()
    assert run(*CHAIN, "sh", "-c", "test -t 1 && ! test -t 2", stdout=theirs).status == 0
    os.close(ours)
    os.close(theirs)


def test_a_reader_that_leaves_ends_the_job() -> None:
    assert run("bash", "-c", 'set -o pipefail; "$@" yes | head -1', "bash", *CHAIN) == (141, "y\n", "")


def test_a_stalled_reader_and_a_silent_rank_are_no_failure() -> None:
    command = on_last("seq 500000", "sleep 3")
    assert run("sh", "-c", '"$@" | (sleep 3; tail -1)', "sh", *command, env=IMPATIENT) == (0, "500000\n", "")


def test_timeout_ends_a_job_whose_reader_has_stalled() -> None:
    with start(*CHAIN, "--timeout", "0.5", "yes") as job:
        job.process.wait()
        result = job.finish()
    assert result.status == 124
    assert "--timeout" in result.errors


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [("exit 7", 7, "exited with status 7."), ("kill -9 $$", 137, "was killed by signal 9 (Killed).")],
)
def test_a_failure_is_reported_after_its_last_words(text: str, status: int, message: str) -> None:
    assert run(*on_last(f"echo why >&2; {text}")) == (status, "", f"why\ngodwit: rank 2 on {HOSTS[2]} {message}\n")


def test_a_failure_after_finalize_lets_the_others_finish() -> None:
    result = run(*on_last('"$0"; exit 3', '"$0"; sleep 0.1; echo finished'), BOOT_PROBE)
    assert (result.status, result.lines.count("finished")) == (3, 2)


@pytest.mark.parametrize(
    ("text", "others", "status", "message"),
    [
        ('"$0" 9', "sleep 600", 9, "aborted the job with code 9"),
        ("true", '"$0"', 1, "exited without calling MPI_Init"),
        ('"$0"', '"$0"; "$0"', 1, "has exited, but other ranks wait"),
    ],
)
def test_ranks_are_judged_across_hosts(text: str, others: str, status: int, message: str) -> None:
    result = run(*on_last(text, others), BOOT_PROBE)
    assert result.status == status
    assert f"rank 2 on {HOSTS[2]} {message}" in result.errors


def test_what_a_host_lacks_is_reported_once() -> None:
    result = run(*CHAIN, "no-such-program")
    assert (result.status, result.errors.count("\n")) == (127, 1)
    result = run(*CHAIN, "--bind-to", "l3cache", "true", env={"HWLOC_SYNTHETIC": "core:2 pu:1"})
    assert (result.status, result.errors.count("\n")) == (2, 1)
    assert HOSTS[0] in result.errors


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("to_group", [False, True])
def test_signals_reach_every_host(number: int, to_group: bool) -> None:
    with start(*CHAIN, "sh", "-c", f"trap 'echo caught; exit 0' {number:d}; echo; while :; do sleep 0.01; done") as job:
        job.read_lines(3)
        (os.killpg if to_group else os.kill)(job.process.pid, number)
        result = job.finish()
    assert (result.status, result.lines) == (0 if number == signal.SIGUSR1 else -number, ["caught"] * 3)


def test_a_stopped_job_outlasts_the_link_timeout() -> None:
    shell = "import subprocess, sys, os; sys.exit(subprocess.run(sys.argv[1:], preexec_fn=os.setpgrp).returncode)"
    rank = (
        "import os, signal; signal.signal(10, lambda *_: os._exit(0)); print(os.getpid(), flush=True); signal.pause()"
    )
    with start(sys.executable, "-c", shell, *CHAIN, sys.executable, "-c", rank, env=IMPATIENT) as job:
        ranks = [int(line) for line in job.read_lines(3)]
        (mpiexec,) = (
            pid for pid in job.processes() if os.getpgid(pid) == pid and os.getsid(pid) == job.process.pid != pid
        )
        os.kill(mpiexec, signal.SIGTSTP)
        wait_until(lambda: all(process_state(pid) == "T" for pid in (mpiexec, *ranks)))
        subprocess.run(["sleep", "2.5"], check=True)
        os.kill(mpiexec, signal.SIGCONT)
        os.kill(mpiexec, signal.SIGUSR1)
        assert job.finish() == (0, "", "")


def test_killing_mpiexec_leaves_nothing() -> None:
    with start(*CHAIN, "sh", "-c", STUBBORN) as job:
        agents_of(job)
        job.process.kill()
        assert job.finish().status == -signal.SIGKILL


@pytest.mark.parametrize("kills", [1, 2])
def test_an_agent_that_is_killed_while_it_cleans_up_leaves_nothing(kills: int, tmp_path: Path) -> None:
    """An agent sees its parent's death twice: the connection closes, and a moment later the kernel kills it."""
    preload = f"LD_PRELOAD='{PREFIX}/tests/commands/libdying.so' ASAN_OPTIONS=verify_asan_link_order=0"
    doomed = launcher(tmp_path, f'shift; TEST_KILLS={kills} {preload} exec "$@"')
    command = (MPIEXEC, "--launcher-exec", doomed, "--host", HOSTS[0], "sh", "-c", STUBBORN)
    with start(*command, env=IMPATIENT) as job:
        job.read_lines(1)
        # A stopped mpiexec cannot take over the work.
        job.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: job.processes() == [job.process.pid])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_silent_agent_ends_the_job(number: int) -> None:
    with start(*CHAIN, "sh", "-c", STUBBORN, env=IMPATIENT) as job:
        os.kill(agents_of(job)[1], number)
        result = job.finish()
    assert result.status == 1
    assert f"{HOSTS[0]} has lost its agent on {HOSTS[1]}" in result.errors


def test_agents_whose_parent_is_silent_kill_their_ranks() -> None:
    with start(*CHAIN, "sh", "-c", STUBBORN, env=IMPATIENT) as job:
        agents_of(job)
        job.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: job.processes() == [job.process.pid])
        job.process.send_signal(signal.SIGCONT)
        assert job.finish().status == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo Permission denied >&2; exit 255", "Permission denied\ngodwit: "),
        ("exit 3", "exited with status 3"),
        ("sleep 600; true", "GODWIT_LINK_TIMEOUT is 2 seconds"),
        ("echo godwit-agent 0.0.1 protocol 0; sleep 600", "it runs Godwit 0.0.1 protocol 0, and this is"),
    ],
)
def test_a_launcher_that_fails_or_hangs(text: str, message: str, tmp_path: Path) -> None:
    command = ("--launcher-exec", launcher(tmp_path, text), "--host", f"localhost,{HOSTS[0]}", "sleep", 600)
    result = run(MPIEXEC, *command, env=IMPATIENT)
    assert result.status == 1
    assert f"{os.uname().nodename} cannot start an agent on {HOSTS[0]}" in result.errors
    assert message in result.errors


def test_an_agent_refuses_a_parent_of_another_version() -> None:
    with start(MPIEXEC, "--agent", stdin=subprocess.PIPE) as job:
        result = job.finish("godwit-agent 0.0.1 protocol 0\n")
    assert result.status == 1
    assert "it runs Godwit 0.0.1 protocol 0" in result.errors


def test_in_an_allocation_srun_starts_the_agents(tmp_path: Path) -> None:
    srun = "while [ $# -gt 2 ]; do case $1 in --nodelist=*) export SLURMD_NODENAME=${1#*=}; esac; shift; done"
    launcher(tmp_path, f'{srun}\necho remark >&2\n[ -z "$REFUSE$SLURM_LABELIO" ] || exit 1\nexec "$@"').rename(
        tmp_path / "srun"
    )
    env = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "233.252.0.[1-3]", "SLURM_TASKS_PER_NODE": "1(x3)"}
    env |= {"SLURMD_NODENAME": HOSTS[0], "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = run(MPIEXEC, "printenv", "SLURMD_NODENAME", env=env)
    assert (result.lines, result.errors) == (HOSTS, "")
    assert run(MPIEXEC, "true", env=env | {"SLURM_LABELIO": "1"}).status == 0
    assert run(MPIEXEC, "true", env=env | {"REFUSE": "1"}).errors.startswith("remark\n")
