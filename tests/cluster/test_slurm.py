"""Jobs under a real slurmctld and four slurmds: through srun, and through Godwit's mpiexec in an allocation."""

import os
import random
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from cluster import HANG, PATH, Cluster, needs_root, wait_until
from launchers import LAUNCHERS, PREFIX, PROGRAM, Launcher, TestLauncher, hosts_of, output_of  # noqa: F401

pytestmark = needs_root
SLURM = LAUNCHERS / "slurm/usr"

# Each host has a /run of its own. Nothing here uses cgroups, which the hosts share with the machine.
SETTINGS = """
ClusterName=test
SlurmctldHost=node0
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%h.log
TmpFS=/run
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=10
GresTypes=gpu
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node[0-3] CPUs=4 RealMemory=400 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def slurm() -> Iterator[Launcher]:
    """There is no sshd, so only Slurm can start a process on another host."""
    with Cluster(4) as cluster:
        folder = cluster.folder
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "gres.conf").write_text(
            "Name=gpu File=/dev/null,/dev/zero,/dev/full,/dev/random Flags=nvidia_gpu_env\n"
        )
        env = {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": f"{SLURM}/bin{os.pathsep}{PATH}"}
        # The daemons act by their own names, which Debian gives them with links.
        for name in ("slurmctld", "slurmd", "slurmstepd"):
            (folder / name).symlink_to(SLURM / f"sbin/{name}-wlm")
        cluster[0].start(folder / "slurmctld", env=env).wait()
        for host in cluster.hosts:
            host.shell("mkdir /run/slurmd")
            host.start(folder / "slurmd", "-d", folder / "slurmstepd", env=env).wait()
        wait_until(lambda: cluster[0].run("sinfo", "-h", "-o", "%D %t", env=env).stdout == "4 idle\n")
        for host in cluster.hosts:
            host.adopt_services()
        layouts = {
            "one-host": "-w node0 -N 1 -n 3",
            "block": "-N 4 --ntasks-per-node 2",
            "cyclic": "-N 4 --ntasks-per-node 2 -m cyclic",
            "uneven": "-N 4 -n 7",
        }
        yield Launcher(cluster, ["srun", "--quiet", "--kill-on-bad-exit"], layouts, env)


@pytest.fixture(params=["pmi2", "pmix"])
def launcher(slurm: Launcher, request: pytest.FixtureRequest) -> Launcher:
    # Slurm's pmi2 ignores an abort's code, and srun reports the ranks that it killed.
    statuses = (7,) if request.param == "pmix" else (7, 137)
    return Launcher(slurm.cluster, [*slurm.command, f"--mpi={request.param}"], slurm.layouts, slurm.env, statuses)


def test_srun_without_pmi_is_refused(slurm: Launcher) -> None:
    result = slurm.run("block", "--mpi=none", PROGRAM)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert "SLURM_STEP_NUM_TASKS=8" in result.stderr
    assert "srun --mpi=pmi2" in result.stderr


def test_one_task_needs_no_pmi(slurm: Launcher) -> None:
    assert slurm.run("one-host", "--mpi=none", "-n", 1, PROGRAM).stdout == "node0\n"


@pytest.mark.parametrize("default", ["none", "pmi2", "pmix"])
@pytest.mark.parametrize("layout", ["one-host", "block", "uneven"])
def test_mpiexec_in_salloc(slurm: Launcher, layout: str, default: str) -> None:
    salloc = Launcher(slurm.cluster, ["salloc", "--quiet"], slurm.layouts, slurm.env | {"SLURM_MPI_TYPE": default})
    result = salloc.run(layout, PREFIX / "bin/mpiexec", PROGRAM)
    assert output_of(result) == hosts_of(layout)


def test_mpiexec_in_sbatch(slurm: Launcher, tmp_path: Path) -> None:
    script = tmp_path / "script"
    script.write_text('#!/bin/sh\n"$2"\n"$1" "$2"\n"$1" -ppn 1 -n 3 "$2"\n"$1" "$2" abort\n')
    command = ["sbatch", "--wait", f"--output={tmp_path}/output", f"--error={tmp_path}/errors"]
    sbatch = Launcher(slurm.cluster, command, slurm.layouts, slurm.env)
    assert sbatch.run("block", script, PREFIX / "bin/mpiexec", PROGRAM).returncode == 7
    assert (tmp_path / "output").read_text() == "node0\n" + hosts_of("block") + "node0 node1 node2\n"


def sbatch_start(slurm: Launcher, folder: Path, options: str, script: str) -> subprocess.Popen[str]:
    (folder / "script").write_text(f"#!/bin/sh\nPATH={PREFIX}/bin:$PATH\n{script}\n")
    command = ("sbatch", "--wait", "--output=output", "--error=errors", *options.split(), "script")
    return slurm.cluster[0].start(*command, env=slurm.env, cwd=folder)


@pytest.mark.parametrize(
    ("options", "gpus"),
    [
        ("--ntasks-per-node=2 --cpus-per-task=2 --gpus-per-task=2 --mem-per-cpu=50", "0,1,2,3"),
        ("--ntasks-per-node=2 --cpus-per-task=2 --gpus-per-node=2 --gpu-bind=single:1 --mem=200", "0,1"),
        ("--ntasks=8 --gpus=8 --cpus-per-gpu=1 --mem-per-gpu=50", "0,1,2,3"),
    ],
)
def test_an_agent_gets_all_that_the_job_has_on_its_node(
    slurm: Launcher, options: str, gpus: str, tmp_path: Path
) -> None:
    """The GPUs are only device files. The agent's own variables tell what Slurm gave it."""
    script = """[ -z "$SLURM_CPUS_PER_TASK" ] || export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
        env | grep -E '^S.*_(CPUS|GPUS|MEM|TRES)_PER_' | sort >job
        mpiexec --host "$(scontrol show hostnames | tail -1)" sh -c '
            env | grep -E "^S.*_(CPUS|GPUS|MEM|TRES)_PER_" | sort >rank
            grep -z ^SLURM_CPUS_ON_NODE= /proc/$PPID/environ | tr "\\0" " "; echo $CUDA_VISIBLE_DEVICES'"""
    job = sbatch_start(slurm, tmp_path, f"-N 2 {options}", script)
    assert job.communicate(timeout=HANG)[1] == ""
    errors = (tmp_path / "errors").read_text()
    assert (job.returncode, (tmp_path / "output").read_text()) == (0, f"SLURM_CPUS_ON_NODE=4 {gpus}\n"), errors
    assert (tmp_path / "rank").read_text() == (tmp_path / "job").read_text()


@pytest.mark.parametrize("options", ["", "--batch --signal=TERM", "--full --signal=TERM"])
def test_scancel_leaves_time_for_a_checkpoint(slurm: Launcher, options: str, tmp_path: Path) -> None:
    output = tmp_path / "output"
    job = sbatch_start(
        slurm, tmp_path, "-N 3 --ntasks-per-node=2", f"exec mpiexec {PREFIX}/tests/commands/checkpointing"
    )
    wait_until(lambda: output.exists() and output.read_text().count("ready") == 6)
    slurm.cluster[0].run("scancel", *options.split(), "--name=script", env=slurm.env)
    time.sleep(3)  # longer than a failed job lasts
    (tmp_path / "go").touch()
    job.communicate(timeout=HANG)
    wait_until(lambda: not slurm.cluster.leftovers())
    assert output.read_text().count("saved") == 3, (tmp_path / "errors").read_text()


def test_every_byte_passes_through_srun(slurm: Launcher, tmp_path: Path) -> None:
    data = random.Random(1).randbytes(1 << 20)
    (tmp_path / "in").write_bytes(data)
    script = f"{PREFIX}/bin/mpiexec --host node2 -n 1 cat <{tmp_path}/in >{tmp_path}/out"
    output_of(Launcher(slurm.cluster, ["salloc"], slurm.layouts, slurm.env).run("block", "sh", "-c", script))
    assert (tmp_path / "out").read_bytes() == data


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_mpiexec_ends_its_steps(slurm: Launcher, number: int) -> None:
    """The allocation lasts until its input closes, so it is not Slurm that cleans up."""
    cluster = slurm.cluster
    script = f"{PREFIX}/bin/mpiexec sleep 600; exec cat"
    salloc = cluster[0].start("salloc", "-N", 4, "sh", "-c", script, env=slurm.env, stdin=subprocess.PIPE)
    wait_until(lambda: all("sleep" in host.processes().values() for host in cluster.hosts))
    cluster[0].signal("mpiexec", number)
    wait_until(lambda: cluster.leftovers() == {"node0": ["cat", "salloc"]})
    salloc.communicate()
