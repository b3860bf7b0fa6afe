"""Godwit's mpiexec in jobs of a real Grid Engine, with four execution hosts."""

import re
import subprocess

import pytest
from cluster import HANG, PATH, Cluster, needs_root, wait_until
from launchers import LAUNCHERS, PREFIX, PROGRAM

pytestmark = needs_root
PROGRAMS = LAUNCHERS / "gridengine/usr/lib/gridengine"
SHARE = LAUNCHERS / "gridengine/usr/share/gridengine"

BOOTSTRAP = """admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params {root}/database
binary_path {root}/bin
qmaster_spool_dir {root}/qmaster
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
"""
ENVIRONMENT = """pe_name mpi
slots 99
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule 2
control_slaves TRUE
job_is_first_task FALSE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
"""


def changed(text, **values):
    for name, value in values.items():
        text = re.sub(rf"(?m)^{name}\s.*", f"{name} {value}", text)
    return text


def root_make(root):
    for folder in ("default/common", "database", "qmaster/job_scripts", "execd", "bin", "utilbin", "lib"):
        (root / folder).mkdir(parents=True)
    machine = subprocess.check_output([SHARE / "util/arch"], text=True).strip()
    for folder in ("bin", "utilbin", "lib"):
        (root / folder / machine).symlink_to(PROGRAMS)
    (root / "default/common/bootstrap").write_text(BOOTSTRAP.format(root=root))
    (root / "default/common/act_qmaster").write_text("node0\n")
    settings = (SHARE / "default-configuration").read_text()
    settings = changed(settings, execd_spool_dir=root / "execd", min_uid=0, min_gid=0, mailer="/bin/true")
    (root / "settings").write_text(changed(settings, login_shells="none", load_report_time="00:00:02"))
    (root / "environment").write_text(ENVIRONMENT)


@pytest.fixture(scope="module")
def submit():
    """There is no sshd, so only Grid Engine can start a process on another host."""
    with Cluster(4) as cluster:
        root_make(root := cluster.folder / "root")
        env = {"SGE_ROOT": str(root), "SGE_CELL": "default", "SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
        env |= {"PATH": f"{PROGRAMS}:{PATH}", "LD_LIBRARY_PATH": str(PROGRAMS)}

        def administer(*words):
            result = cluster[0].run(*words, env=env)
            assert result.returncode == 0, result
            return result.stdout

        for host in cluster.hosts:
            host.shell(f"mount --bind {PROGRAMS} /usr/lib/gridengine")
        administer("spoolinit", "berkeleydb", "libspoolb", root / "database", "init")
        administer("spooldefaults.bin", "configuration", root / "settings")
        administer("spooldefaults.bin", "complexes", SHARE / "util/resources/centry")
        administer("spooldefaults.bin", "usersets", SHARE / "util/resources/usersets")
        administer("spooldefaults.bin", "managers", "root")
        cluster[0].start("sge_qmaster", env=env).wait()
        wait_until(lambda: cluster[0].run("qconf", "-sh", env=env).returncode == 0)
        administer("qconf", "-ah", "node1,node2,node3")
        administer("qconf", "-as", cluster.names)
        administer("qconf", "-Ap", root / "environment")
        (root / "scheduler").write_text(changed(administer("qconf", "-ssconf"), schedule_interval="0:0:1"))
        administer("qconf", "-Msconf", root / "scheduler")
        queue = changed(administer("qconf", "-sq"), qname="all.q", hostlist=cluster.names, slots=2, pe_list="mpi")
        (root / "queue").write_text(changed(queue, load_thresholds="NONE", tmpdir="/run", shell="/bin/sh"))
        administer("qconf", "-Aq", root / "queue")
        for host in cluster.hosts:
            host.start("sge_execd", env=env).wait()
        wait_until(lambda: "-NA-" not in administer("qstat", "-f"))
        for host in cluster.hosts:
            host.adopt_services()

        def submit(folder, script):
            """Runs a job on all hosts. Returns its status and its output."""
            (folder / "script").write_text(f"PATH={PREFIX}/bin:/usr/bin:/bin\n{script}\n")
            words = (
                "-sync",
                "y",
                "-pe",
                "mpi",
                8,
                "-masterq",
                "all.q@node0",
                "-cwd",
                "-j",
                "y",
                "-o",
                "output",
                "script",
            )
            job = cluster[0].start("qsub", *words, env=env, cwd=folder)
            job.communicate(timeout=HANG)
            wait_until(lambda: not cluster.leftovers())
            return job.returncode, (folder / "output").read_text()

        yield submit


def hosts_in(line):
    return sorted(line.split())


def test_jobs_run_on_the_allocation_one_after_another(submit, tmp_path):
    options = ["", "-ppn 1", "-machinefile $PE_HOSTFILE", "--host node2.cluster.test:2,node1", "--map-by ppr:1:socket"]
    status, output = submit(tmp_path, "\n".join(f"mpiexec {each} {PROGRAM}" for each in options))
    once = [f"node{number}" for number in range(4)]
    assert status == 0, output
    lines = [hosts_in(line) for line in output.splitlines()]
    assert lines[:4] == [sorted(once * 2), once, sorted(once * 2), ["node1", "node2", "node2"]]
    assert sorted(set(lines[4])) == once


def test_a_failure_ends_the_job_and_the_script_goes_on(submit, tmp_path):
    status, output = submit(tmp_path, f"mpiexec {PROGRAM} abort; echo status $?; mpiexec -ppn 1 {PROGRAM}")
    assert (status, output.splitlines()[-2], len(hosts_in(output.splitlines()[-1]))) == (0, "status 7", 4), output


def test_text_and_bytes_arrive_unchanged(submit, tmp_path):
    (tmp_path / "in").write_bytes(data := bytes(range(256)) * 4096)
    script = f"""mkdir -p "it's \\$a (b)/bin"; ln -s {PREFIX}/lib "it's \\$a (b)"; cp {PREFIX}/bin/mpiexec it*/bin
        it*/bin/mpiexec --host node3 cat <in >out
        WORD='`a` $b;
c' mpiexec --host node3 printenv WORD HOSTNAME"""
    status, output = submit(tmp_path, script)
    assert (status, output.partition(".")[0].strip()) == (0, "`a` $b;\nc\nnode3")
    assert (tmp_path / "out").read_bytes() == data


def test_a_rank_on_another_host_spawns(submit, tmp_path):
    program = PREFIX / "tests/commands/checkpointing"
    script = f"""touch go log; mpiexec --host node1,node2:2 -n 1 {program} spawn >log &
        until [ $(grep -c ready log) = 3 ] || ! kill -0 $!; do sleep 0.1; done; kill $!; wait"""
    output = submit(tmp_path, script)[1]
    assert (tmp_path / "log").read_text().count("saved") == 2, output
