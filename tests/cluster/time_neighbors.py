"""Times `planned` against `direct` with 32 ranks on 4 hosts made of namespaces. It needs root and a quiet machine.

The hosts share this machine's cores, so the times show the work that a plan saves, and not a real network's latency.
"""

import argparse
import statistics
import sys
from pathlib import Path

from cluster import Cluster

SOURCE = Path(__file__).resolve().parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build", help="a build folder, with its tests built")
    parser.add_argument("--starts", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    build = options.build.resolve()
    with Cluster(4, ssh=True) as cluster:
        hosts = ",".join(f"{host.name}:8" for host in cluster.hosts)
        launch = [build / "bin/mpiexec", "--timeout", 100, "--host", hosts, "-n", 32, build / "tests/neighbors"]
        for graph in ("stencil", "random"):
            times: dict[str, list[float]] = {"direct": [], "planned": []}
            for mode in list(times) * options.rounds:
                result = cluster[0].run(*launch, graph, "alltoall", options.starts, env={"GODWIT_NEIGHBOR": mode})
                if result.returncode:
                    sys.exit(result.stderr)
                times[mode].append(float(result.stdout.split()[0]))
            direct, planned = map(statistics.median, times.values())
            print(f"{graph}: direct {direct:.0f} us, planned {planned:.0f} us a start ({direct / planned:.1f} times)")


if __name__ == "__main__":
    main()
