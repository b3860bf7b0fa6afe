"""Jobs under a real slurmctld and four slurmds: through srun, and through Godwit's mpiexec in an allocation."""

import os
import random
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from cluster import PATH, Cluster, needs_root, wait_until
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
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node[0-3] CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def slurm() -> Iterator[Launcher]:
    """There is no sshd, so only Slurm can start a process on another host."""
    with Cluster(4) as cluster:
        folder = cluster.folder
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        env = {"SLURM_CONF": f"{folder}/slurm.conf", "PATH": f"{SLURM}/bin{os.pathsep}{PATH}"}
        cluster[0].start(SLURM / "sbin/slurmctld-wlm", env=env).wait()
        for host in cluster.hosts:
            host.shell("mkdir /run/slurmd")
            host.start(SLURM / "sbin/slurmd-wlm", "-d", SLURM / "sbin/slurmstepd-wlm", env=env).wait()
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
