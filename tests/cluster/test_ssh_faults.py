"""What ends a job across hosts, and what must not. ssh uses network 0, and the ranks network 1."""

import re
import signal
import subprocess
from collections.abc import Iterator

import pytest
from cluster import HANG, Cluster, Word, needs_root, wait_until
from launchers import PREFIX, PROGRAM, output_of

pytestmark = needs_root
MPIEXEC = PREFIX / "bin/mpiexec"
ROUNDS = PROGRAM.with_name("standard_rounds")
RANK = ROUNDS.name[:15]  # as the kernel shortens it
ENDLESS = (ROUNDS, 2_000_000_000, 1000)


@pytest.fixture
def cluster() -> Iterator[Cluster]:
    with Cluster(4, ssh=True, networks=2) as made:
        yield made


def start(cluster: Cluster, *words: Word, timeout: int = 4) -> subprocess.Popen[str]:
    env = {"GODWIT_LINK_TIMEOUT": str(timeout), "GODWIT_INTERFACES": "eth1", "GODWIT_PORTS": "50000-50009"}
    return cluster[0].start(MPIEXEC, "--host", cluster.names, *words, env=env)


def running(cluster: Cluster, *words: Word) -> subprocess.Popen[str]:
    job = start(cluster, *words)
    assert job.stdout and job.stdout.readline() == "ready\n"
    return job


def finish(cluster: Cluster, job: subprocess.Popen[str]) -> subprocess.CompletedProcess[str]:
    """Nothing may be left, but for a session of sshd's that is still trying to reach a peer that it was cut from."""
    output, errors = job.communicate(timeout=HANG)
    wait_until(lambda: {name for names in cluster.leftovers().values() for name in names} <= {"sshd"})
    return subprocess.CompletedProcess(job.args, job.returncode, output, errors)


def assert_both_hosts_named(result: subprocess.CompletedProcess[str], victim: str) -> None:
    named = [set(re.findall(r"node\d", line)) for line in result.stderr.splitlines() if line.startswith("godwit:")]
    assert result.returncode == 1, result.stderr
    assert any(victim in hosts and len(hosts) == 2 for hosts in named), result.stderr


@pytest.mark.parametrize("victim", [0, 3])
def test_a_dead_rank(cluster: Cluster, victim: int) -> None:
    job = running(cluster, "--fan-out", 1, *ENDLESS)
    cluster[victim].signal(RANK, signal.SIGKILL)
    result = finish(cluster, job)
    assert result.returncode == 137, result.stderr
    assert f"rank {victim} on node{victim} was killed by signal 9" in result.stderr


@pytest.mark.parametrize("program", [ENDLESS, (ROUNDS, 2, 1, 600)], ids=["busy", "idle"])
def test_a_dead_host_in_the_middle_of_the_tree(cluster: Cluster, program: tuple[Word, ...]) -> None:
    job = running(cluster, "--fan-out", 2, *program)
    cluster.kill(cluster[1])
    assert_both_hosts_named(finish(cluster, job), "node1")


@pytest.mark.parametrize("network", [0, 1], ids=["ssh", "ranks"])
def test_a_cut_link(cluster: Cluster, network: int) -> None:
    job = running(cluster, *ENDLESS)
    cluster.cut(cluster[2], network)
    assert_both_hosts_named(finish(cluster, job), "node2")


def test_a_cut_link_between_ranks_that_only_wait(cluster: Cluster) -> None:
    job = running(cluster, ROUNDS, 2, 1, 600)
    cluster.cut(cluster[3], 1)
    assert_both_hosts_named(finish(cluster, job), "node3")


def test_the_death_of_mpiexecs_host_leaves_nothing_elsewhere(cluster: Cluster) -> None:
    running(cluster, "sh", "-c", "[ $PMI_RANK != 3 ] || echo ready; setsid sleep 600 & exec sleep 600")
    cluster.kill(cluster[0])
    wait_until(lambda: {name for names in cluster.leftovers().values() for name in names} <= {"sshd"})


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_signal_to_mpiexec_leaves_nothing(cluster: Cluster, number: int) -> None:
    job = running(cluster, "--fan-out", 2, *ENDLESS)
    cluster[0].signal("mpiexec", number)
    assert finish(cluster, job).returncode == -number
    wait_until(lambda: not cluster.leftovers())


def test_an_ssh_that_dies(cluster: Cluster) -> None:
    job = running(cluster, "--fan-out", 1, ROUNDS, 2, 1, 600)
    cluster[1].signal("ssh", signal.SIGKILL)
    assert_both_hosts_named(finish(cluster, job), "node2")


@pytest.mark.parametrize("action", ["drop", "reject"])
@pytest.mark.parametrize("ports", ["22", "50000-50009"])
def test_a_blocked_port(cluster: Cluster, ports: str, action: str) -> None:
    cluster[2].filter(f"tcp dport {ports} {action}")
    # Of two ranks that dial each other, either one's connection will do.
    cluster[2].filter(f"tcp sport {ports} {action}")
    assert_both_hosts_named(finish(cluster, start(cluster, *ENDLESS)), "node2")


@pytest.mark.parametrize(("host", "message"), [("nowhere", "Could not resolve"), ("nobody@node1", "Permission denied")])
def test_ssh_says_why_it_failed(cluster: Cluster, host: str, message: str) -> None:
    result = finish(cluster, start(cluster, "--host", host, *ENDLESS))
    assert result.returncode == 1
    assert 0 <= result.stderr.find(message) < result.stderr.index(f"node0 cannot start an agent on {host}")


def test_a_firewall_need_only_admit_ssh_and_the_ports(cluster: Cluster) -> None:
    for host in cluster.hosts:
        host.filter("tcp flags == syn tcp dport != { 22, 50000-50009 } drop")
    assert output_of(finish(cluster, start(cluster, "-ppn", 2, ROUNDS, 3, 100))) == "ready\n"


def test_a_rank_that_computes_past_the_timeout_is_no_failure(cluster: Cluster) -> None:
    assert output_of(finish(cluster, start(cluster, ROUNDS, 2, 2_000_000, 9))) == "ready\n"


def test_a_lossy_link_is_no_failure(cluster: Cluster) -> None:
    for host in cluster.hosts:
        host.filter("meta l4proto tcp numgen inc mod 23 == 0 drop")
    assert output_of(finish(cluster, start(cluster, ROUNDS, 5, 100_000, timeout=60))) == "ready\n"


def test_a_slow_link_is_no_failure(cluster: Cluster) -> None:
    """The output and the messages each take longer than the timeout."""
    for interface in ("eth0", "eth1"):
        cluster[3].filter(f"iif {interface} limit rate over 150 kbytes/second burst 100 kbytes drop")
    cluster[0].filter(f"ip saddr {cluster[3].addresses[0]} limit rate over 150 kbytes/second burst 100 kbytes drop")
    script = '[ $PMI_RANK != 3 ] || seq 200000 >&2 & "$0" 1 300000; wait'
    result = finish(cluster, start(cluster, "sh", "-c", script, ROUNDS, timeout=6))
    assert (result.returncode, result.stderr.split()[-1:]) == (0, ["200000"]), result.stderr[-1000:]


def test_a_short_outage_is_no_failure(cluster: Cluster) -> None:
    job = start(cluster, ROUNDS, 3, 1000, 1, timeout=60)
    assert job.stdout and job.stdout.readline() == "ready\n"
    for network in range(2):
        cluster.cut(cluster[3], network)
    cluster[0].shell("sleep 2")
    for network in range(2):
        cluster.mend(cluster[3], network)
    assert output_of(finish(cluster, job)) == ""
