"""Jobs under PRRTE's prterun, which serves PMIx."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from cluster import Cluster, needs_root
from launchers import LAUNCHERS, LEAVING, PREFIX, PROGRAM, Launcher, TestLauncher, hosts_of, output_of  # noqa: F401

pytestmark = needs_root
PRTERUN = [str(LAUNCHERS / "openmpi/bin/prterun"), "--allow-run-as-root", "--bind-to", "none"]
PRTERUN += ["--prtemca", "prte_tmpdir_base", "/run"]  # the hosts share /tmp, and their process ids collide


@pytest.fixture(scope="module")
def launcher() -> Iterator[Launcher]:
    with Cluster(4, ssh=True) as cluster:
        layouts = {
            "one-host": "--host node0:3 -n 3",
            "block": "--host node0:2,node1:2,node2:2,node3:2 --map-by slot -n 8",
            "cyclic": "--host node0:2,node1:2,node2:2,node3:2 --map-by node -n 8",
            "uneven": "--host node0:4,node1:1,node2:1,node3:4 --map-by slot -n 7",
        }
        yield Launcher(cluster, PRTERUN, layouts)


def test_the_launchers_own_libpmix_serves_too(launcher: Launcher) -> None:
    result = launcher.run("block", "-x", f"LD_LIBRARY_PATH={LAUNCHERS}/openmpi/lib", PROGRAM)
    assert output_of(result) == hosts_of("block")
    result = launcher.run(
        "block", "-x", f"LD_LIBRARY_PATH={LAUNCHERS}/openmpi/lib", LEAVING, "world", "session", "_exit"
    )
    assert output_of(result) == "finished\n"


def test_a_missing_module_is_named(launcher: Launcher, tmp_path: Path) -> None:
    (tmp_path / "lib").mkdir()
    shutil.copy(PREFIX / "lib/libmpi_abi.so.1", tmp_path / "lib")
    result = launcher.run("one-host", "-x", f"LD_LIBRARY_PATH={tmp_path}/lib", PROGRAM)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{tmp_path}/lib/godwit/pmix.so" in result.stderr
    assert "libpmix-dev" in result.stderr


def test_a_rank_of_mpiexec_may_start_a_job(launcher: Launcher) -> None:
    inner = shlex.join([*PRTERUN, "--host", "node0:2", "-n", "2", str(PROGRAM)])
    result = launcher.cluster[0].run(PREFIX / "bin/mpiexec", "-n", 1, PROGRAM, "child", inner)
    assert output_of(result) == "node0\nnode0 node0\n"
