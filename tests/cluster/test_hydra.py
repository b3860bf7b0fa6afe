"""Jobs under MPICH's Hydra, which serves PMI-1."""

from collections.abc import Iterator

import pytest
from cluster import Cluster, needs_root
from launchers import LAUNCHERS, PROGRAM, Launcher, TestLauncher  # noqa: F401

pytestmark = needs_root


@pytest.fixture(scope="module")
def launcher() -> Iterator[Launcher]:
    with Cluster(4, ssh=True) as cluster:
        layouts = {
            "one-host": "-n 3",
            "block": f"-hosts {cluster.names} -ppn 2 -n 8",
            "cyclic": f"-hosts {cluster.names} -n 8",
            "uneven": "-hosts node0:4,node1:1,node2:1,node3:4 -n 7",
        }
        yield Launcher(cluster, [LAUNCHERS / "mpich/bin/mpiexec.hydra"], layouts)


def test_pmi_over_a_port_is_refused(launcher: Launcher) -> None:
    result = launcher.run("one-host", "-pmi-port", PROGRAM)
    assert result.returncode != 0
    assert "PMI_PORT=" in result.stderr
