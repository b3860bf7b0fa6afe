"""Godwit's mpiexec over real ssh, on healthy networks."""

import json
import os
import pty
import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from cluster import HANG, Cluster, needs_root, wait_until
from launchers import PREFIX, PROGRAM, Launcher, TestLauncher, hosts_of, output_of  # noqa: F401

pytestmark = needs_root
MPIEXEC = PREFIX / "bin/mpiexec"
ROUNDS = PROGRAM.with_name("standard_rounds")


@pytest.fixture(scope="module", params=["dead-bridge", "ipv6"])
def launcher(request: pytest.FixtureRequest) -> Iterator[Launcher]:
    with Cluster(4, ssh=True, dead_bridge=True, ipv6=request.param == "ipv6") as cluster:
        layouts = {
            "one-host": "--host node0:3",
            "block": f"--host {cluster.names} -ppn 2",
            "cyclic": f"--host {cluster.names} -n 8 --map-by node --fan-out 2",
            "uneven": "--host node0:4,node1,node2,node3",
        }
        yield Launcher(cluster, [MPIEXEC, "--timeout", 100], layouts)


def test_an_open_mpi_command_line(launcher: Launcher, tmp_path: Path) -> None:
    (tmp_path / "all_hosts").write_text("".join(f"{host.name} slots=1\n" for host in launcher.cluster.hosts))
    words = "-np 4 --mca pml ob1 --mca btl self,vader,tcp --mca mpi_use_pinned 1 -hostfile all_hosts"
    result = launcher.cluster[0].run(MPIEXEC, *words.split(), PROGRAM, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (0, "node0 node1 node2 node3\n", 1)


def test_mpiexec_on_a_host_with_no_rank(launcher: Launcher) -> None:
    hosts = f"root@node1,{launcher.cluster[2].addresses[0]},node3.cluster.test"
    word = "a 'b' \"$c\" `d`\n\\"
    script = 'printf "%s %s %s\\n" "$(hostname)" "$(cat)" "$([ "$0" = "$WORD" ] && echo same)"'
    result = launcher.cluster[0].run(MPIEXEC, "-H", hosts, "sh", "-c", script, word, env={"WORD": word}, input="in")
    assert sorted(output_of(result).splitlines()) == ["node1 in same", "node2  same", "node3  same"]


def test_all_names_of_this_host_need_no_ssh(launcher: Launcher) -> None:
    host = launcher.cluster[1]
    names = f"node1,NODE1.cluster.test,localhost,{host.addresses[0]},root@node1"
    result = host.run(MPIEXEC, "--launcher-exec", "false", "--host", names, PROGRAM)
    assert output_of(result) == "node1 node1 node1 node1 node1\n"


def test_agents_open_no_port_and_show_nothing_on_command_lines(launcher: Launcher) -> None:
    cluster = launcher.cluster
    ports = "ss -Hltun | awk '{sub(/.*:/, \"\", $5); print $5}' | sort -u"
    script = f"echo $({ports}) $(cat /proc/*/cmdline 2>/dev/null | grep -ac 'secre[t]')"
    wait_until(lambda: not cluster.leftovers())
    result = cluster[0].run(MPIEXEC, "--host", cluster.names, "sh", "-c", script, env={"WORD": "secret"})
    assert output_of(result) == "22 0\n" * 4


def test_keys_at_a_terminal_reach_ranks_on_all_hosts_once(launcher: Launcher) -> None:
    ours, theirs = pty.openpty()
    script = "trap 'echo caught; sleep 0.3; exit' INT; read line; echo $line; while :; do sleep 0.01; done"
    command = ("setsid", "--ctty", "env", "--default-signal", MPIEXEC, "-H", "node1,node0,node2", "sh", "-c", script)
    job = launcher.cluster[0].start(*command, stdin=theirs)
    os.write(ours, b"typed\n")
    assert job.stdout and sorted(job.stdout.readline() for _ in range(3)) == ["\n", "\n", "typed\n"]
    os.write(ours, b"\x03")
    assert (job.communicate(timeout=HANG)[0], job.returncode) == ("caught\n" * 3, -signal.SIGINT)
    os.close(ours)
    os.close(theirs)


def test_256_ranks_on_16_hosts_reach_only_the_peers_that_they_use(tmp_path: Path) -> None:
    with Cluster(16, ssh=True, dead_bridge=True) as cluster:
        command = (MPIEXEC, "--host", cluster.names, "-ppn", 16, ROUNDS, 2, 2)
        assert output_of(cluster[0].run(*command, env={"GODWIT_STATS": str(tmp_path)})) == "ready\n"
        wait_until(lambda: not cluster.leftovers())
        # The first eight agents were started by mpiexec, and the others by the first of those.
        callers = [(cluster.folder / f"node{i}.log").read_text().split(" from ")[1].split()[0] for i in range(1, 16)]
        assert callers == [cluster[0].addresses[0]] * 8 + [cluster[1].addresses[0]] * 7
    counts = [json.loads((tmp_path / f"rank-{rank}.json").read_text())["connections"] for rank in range(256)]
    # A rank has two neighbours on the ring and its node's leader. A leader has its node, and log2(16) other leaders.
    for rank, count in enumerate(counts):
        assert 2 <= count <= (3 if rank % 16 else 15 + 4 + 1), rank
