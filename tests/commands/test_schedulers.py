"""mpiexec inside allocations. The schedulers' commands are mocks that follow their manuals, and run everything here.
The hosts are those of test_agents, or else --launcher fork keeps them from being looked up."""

import os
import shutil
import signal
import socket

import pytest
from jobs import ACTOR, MPIEXEC, PREFIX, run, start

HOSTS = [f"233.252.0.{number}" for number in (1, 2, 3)]
WHERE = ("sh", "-c", "echo $PMI_RANK $MPI_LOCALNRANKS")

# PBS gives a task the job's first environment and no streams, and uses no shell.
PBS_TASK = 'env -i TEST_MARK="$TEST_MARK" PBS_JOBCOOKIE=cookie PBS_TASKNUM="$host" "$@" </dev/null >/dev/null'
MOCKS = {
    "pbs_tmrsh": f'host=$1; shift; grep -qx "$host" "$PBS_NODEFILE" && {PBS_TASK}',
    "pbsdsh": f'[ "$1" = -h ] && host=$2 && shift 2 && {PBS_TASK}',
    "blaunch": 'host=$1; shift; sh -c "$*" </dev/null',
    "qrsh": '[ "$1 $2 $3" = "-inherit -nostdin -V" ] && host=$4 && shift 4 && sh -c "$*" </dev/null',
    "flux": """case "$*" in
        'getattr security.owner') echo "${OWNER:-$(id -u)}"; exit;;
        'getattr hostlist') echo '233.252.0.[9,1-3]'; exit;;
        'resource list -s up -n -o {rlist}') echo 'rank[1,3]/core[0-1],gpu0 rank2/core5'; exit;;
        'exec -n -r '*) host=233.252.0.$4; shift 4; "$@" </dev/null;;
    esac""",
    "ssh": 'host=$3; shift 3; sh -c "$*"',
}


def allocate(folder, program, hosts=HOSTS, installed=None):
    """The variables of an allocation with 2, 1 and 2 slots. Each start of an agent adds a line to the file `log`."""
    pairs = list(zip(hosts, (2, 1, 2), strict=True))
    (folder / "nodes").write_text("".join(f"{host}\n" * slots for host, slots in pairs))
    (folder / "pe").write_text("".join(f"{host} {slots} all.q@{host} UNDEFINED\n" for host, slots in pairs))
    for name in [program, "ssh"] if installed is None else installed:
        (folder / name).write_text(f'#!/bin/sh\n{MOCKS[name]} && echo {name} "$host" >>"{folder}/log"\n')
        (folder / name).chmod(0o755)
    pbs = {"PBS_NODEFILE": f"{folder}/nodes", "PBS_JOBCOOKIE": "cookie", "PBS_TASKNUM": "1"}
    return {"PATH": f"{folder}:{os.environ['PATH']}", "PBS_EXEC": str(folder)} | {
        "pbs_tmrsh": pbs,
        "pbsdsh": pbs,
        "blaunch": {"LSB_MCPU_HOSTS": "".join(f"{host} {slots} " for host, slots in pairs)},
        "qrsh": {"PE_HOSTFILE": f"{folder}/pe"},
        "flux": {"FLUX_URI": "local:///nowhere"},
    }[program]


def starts(folder):
    return sorted((folder / "log").read_text().splitlines())


def neighbours(result):
    """For each rank, how many its host has."""
    assert (result.status, result.errors) == (0, "")
    return "".join(line.split()[1] for line in result.lines)


schedulers = pytest.mark.parametrize("program", ["pbs_tmrsh", "pbsdsh", "blaunch", "qrsh", "flux"])


@schedulers
def test_the_scheduler_gives_the_slots_and_starts_the_agents(program, tmp_path):
    env = allocate(tmp_path, program)
    (odd := tmp_path / "it's $a (b) `c`").mkdir()
    (odd / "bin").mkdir()
    (odd / "lib").symlink_to(PREFIX / "lib")
    assert neighbours(run(shutil.copy(MPIEXEC, odd / "bin"), *WHERE, env=env)) == "22122"
    assert starts(tmp_path) == [f"{program} {host}" for host in HOSTS]


def test_streams_variables_and_messages_pass(tmp_path):
    (tmp_path / "input").write_text(text := "".join(f"{number}\n" for number in range(200_000)))
    env = allocate(tmp_path, "pbs_tmrsh") | {"LATE": "$(late)"}
    with (tmp_path / "input").open() as file:
        assert run(MPIEXEC, "cat", env=env, stdin=file) == (0, text, "")
    result = run(MPIEXEC, "-ppn", 1, "sh", "-c", '"$0" >/dev/null && echo "$PBS_TASKNUM $LATE"', ACTOR, env=env)
    assert result.lines == [f"{host} $(late)" for host in HOSTS]
    assert run(MPIEXEC, ACTOR, "abort", 9, env=env).status == 9


def test_a_spawned_job_uses_the_scheduler_too(tmp_path):
    command = (MPIEXEC, "-n", 2, PREFIX / "tests/commands/checkpointing", "spawn")
    (tmp_path / "go").touch()
    with start(*command, env=allocate(tmp_path, "blaunch"), cwd=tmp_path) as job:
        job.read_lines(4)
        job.process.terminate()
        assert job.finish().lines.count("saved") == 2
    assert starts(tmp_path) == [f"blaunch {host}" for host in HOSTS]


def test_killing_mpiexec_leaves_nothing(tmp_path):
    with start(MPIEXEC, "sh", "-c", "echo; exec sleep 600", env=allocate(tmp_path, "pbs_tmrsh")) as job:
        job.read_lines(5)
        job.process.kill()
        assert job.finish().status == -signal.SIGKILL


def test_an_agent_keeps_its_launchers_output_open(tmp_path):
    """Its end could overtake the agent's call, and mpiexec would then give the host up."""
    env = allocate(tmp_path, "blaunch")
    os.mkfifo(tmp_path / "output")
    (tmp_path / "blaunch").write_text(f'#!/bin/sh\nshift\nsh -c "exec $* >{tmp_path}/output"\n')
    with (
        open(os.open(tmp_path / "output", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as output,
        start(MPIEXEC, "-n", 1, "sh", "-c", "echo; exec sleep 600", env=env) as job,
    ):
        job.read_lines(1)
        assert output.read() is None


@pytest.mark.parametrize(
    ("words", "installed", "expected"),
    [
        ([], ["ssh"], ["ssh"] * 3),
        (["--launcher=ssh"], ["ssh", "pbs_tmrsh"], ["ssh"] * 3),
        (["--mca", "plm", "^tm"], ["ssh", "pbs_tmrsh"], ["ssh"] * 3),
        (["--mca", "plm", "^slurm"], ["ssh", "pbs_tmrsh"], ["pbs_tmrsh"] * 3),
        (["-bootstrap", "pbsdsh"], ["pbsdsh", "pbs_tmrsh"], ["pbs_tmrsh"] * 3),
        (["--mca", "plm_rsh_agent", "pbs_tmrsh"], ["pbs_tmrsh"], ["pbs_tmrsh"] * 3),
        (["--host", f"{HOSTS[0]},233.252.0.9"], ["ssh", "pbs_tmrsh"], ["pbs_tmrsh", "ssh"]),
    ],
)
def test_the_choice_of_launcher(words, installed, expected, tmp_path):
    assert run(MPIEXEC, *words, "true", env=allocate(tmp_path, "pbs_tmrsh", installed=installed)) == (0, "", "")
    assert [line.split()[0] for line in starts(tmp_path)] == expected


@pytest.mark.parametrize(
    ("program", "words", "expected"),
    [
        ("pbs_tmrsh", "-machinefile nodes", "22122"),
        ("qrsh", "-machinefile {}/pe", "22122"),
        ("blaunch", "-n 3", "221"),
        ("blaunch", "-ppn 1", "111"),
        ("blaunch", "-n 3 -rmk user", "333"),
        ("qrsh", "-n 3 --mca ras ^gridengine", "333"),
        ("qrsh", "-n 3 --mca ras ^slurm", "221"),
        ("qrsh", "--host a,c", "11"),
        ("qrsh", "--host A.site,a,b.site,b", "2222"),
        ("pbs_tmrsh", "--hostfile bare --map-by core", "2222"),
        ("pbs_tmrsh", "-f bare", "11"),
    ],
)
def test_hosts_may_be_named_too(program, words, expected, tmp_path):
    env = allocate(tmp_path, program, ["a.site", "b", "c.site"])
    (tmp_path / "bare").write_text("a\nc.site\n")
    command = (MPIEXEC, "--launcher=fork", *words.format(tmp_path).split(), *WHERE)
    assert neighbours(run(*command, env=env, cwd=tmp_path)) == expected


def test_a_variable_rules_out_qrsh(tmp_path):
    env = allocate(tmp_path, "qrsh") | {"OMPI_MCA_plm_rsh_disable_qrsh": "1"}
    assert neighbours(run(MPIEXEC, *WHERE, env=env)) == "22122"
    assert starts(tmp_path) == [f"ssh {host}" for host in HOSTS]


def test_this_host_needs_no_agent_under_its_full_name(tmp_path):
    name = socket.gethostname()
    (tmp_path / "one").write_text(f"{name.partition('.')[0] if '.' in name else name + '.invalid'}\n" * 2)
    env = allocate(tmp_path, "pbs_tmrsh") | {"PBS_NODEFILE": f"{tmp_path}/one"}
    assert neighbours(run(MPIEXEC, *WHERE, env=env)) == "22"
    assert not (tmp_path / "log").exists()


@pytest.mark.parametrize("env", [{"OWNER": "65000"}, {"FLUX_JOB_ID": "f1"}])
def test_a_flux_instance_may_be_no_allocation(env, tmp_path):
    assert neighbours(run(MPIEXEC, "-n", 3, *WHERE, env=allocate(tmp_path, "flux") | env)) == "333"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("PBS_NODEFILE", None, "No such file"),
        ("PBS_NODEFILE", "", "names no host"),
        ("LSB_DJOB_HOSTFILE", "a\n$(b)\n", "line 2"),
        ("PE_HOSTFILE", "a 2 q\nb\n", "line 2: b has no number of slots"),
        ("PE_HOSTFILE", "a two q\n", 'line 1: "two" is no number'),
    ],
)
def test_a_bad_node_file_is_named(name, text, message, tmp_path):
    if text is not None:
        (tmp_path / "file").write_text(text)
    env = {name: f"{tmp_path}/file"}
    result = run(MPIEXEC, "--launcher=fork", "true", env=env)
    assert (result.status, result.errors.count("\n")) == (2, 1)
    assert f"{tmp_path}/file" in result.errors and message in result.errors
    assert run(MPIEXEC, "--host=localhost", "true", env=env) == (0, "", "")


def test_a_scheduler_that_refuses_is_named(tmp_path):
    env = allocate(tmp_path, "qrsh")
    (tmp_path / "qrsh").write_text("#!/bin/sh\necho not accepted >&2; exit 1\n")
    result = run(MPIEXEC, "true", env=env)
    assert result.status == 1
    assert "not accepted" in result.errors and "qrsh exited with status 1" in result.errors


@pytest.mark.parametrize("program", ["pbs_tmrsh", "blaunch"])
def test_the_command_line_alone_admits_nobody(program, tmp_path):
    """A copy of the agent's command without the job's variables is hung up on, and the real agent still gets in."""
    env = allocate(tmp_path, program)
    copy = 'env -i TEST_MARK="$TEST_MARK" "$2" "$3" "$4" 2>>"$0.copy"'
    (tmp_path / program).write_text(f"#!/bin/sh\n{copy}\n{MOCKS[program]}\n")
    assert run(MPIEXEC, "-n", 1, "echo", "here", env=env) == (0, "here\n", "")
    assert "got no plan" in (tmp_path / f"{program}.copy").read_text()


def test_srun_is_not_given_the_tasks_variables(tmp_path):
    tasks = {"SLURM_CPUS_PER_TASK": "2", "SRUN_CPUS_PER_TASK": "2", "SLURM_TRES_PER_TASK": "cpu=2"}
    tasks |= {
        "SLURM_GPUS_PER_TASK": "a100:2",
        "SLURM_MEM_PER_CPU": "100",
        "SLURM_NTASKS_PER_GPU": "1",
        "SRUN_OUTPUT": "x",
    }
    (tmp_path / "srun").write_text('#!/bin/sh\nenv >"$0.env"; shift $(($# - 2)); exec "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    env = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": HOSTS[0], "SLURM_TASKS_PER_NODE": "3"}
    result = run(MPIEXEC, "-n", 1, "printenv", *tasks, env=env | tasks | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.output.splitlines() == list(tasks.values())
    given = dict(line.partition("=")[::2] for line in (tmp_path / "srun.env").read_text().splitlines())
    assert not given.keys() & tasks.keys()
    assert (given["SLURM_JOB_ID"], given["SLURM_GPUS_PER_NODE"]) == ("7", "a100:6")
