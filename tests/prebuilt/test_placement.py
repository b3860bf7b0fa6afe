"""Where Godwit puts each rank, beside where Open MPI and Hydra do, on machines that hwloc makes up."""

import re
from pathlib import Path

import pytest
from jobs import MPIEXEC, run
from places import CACHE

OPEN_MPI = CACHE / "openmpi/bin"
ALONE = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-")
MACHINES = [
    "pack:2 numa:1 l3:1 l2:8 core:1 pu:1",
    "pack:2 numa:2 l3:2 l2:2 core:1 pu:2",
    "pack:1 numa:4 l3:1 l2:4 core:1 pu:2",
    "pack:4 numa:1 l3:2 l2:2 core:2 pu:4",
]
FILES = {
    "names": "a\nb\n",
    "slots": "a slots=16\nb slots=16\n",
    "order": "b\na\nb\nc\n",
    "ranks": "rank 0=a slot=0:0-2\nrank 2=a slot=5,7\nrank 1=c slot=9\nrank 3=b slot=0:*\n",
    "relative": "rank 0=+n1 slot=4-5\nrank 1=+n0 slot=1\n",
    "programs": "-n 2 true\n-n 3 true\n",
}
OPEN_MPI_LINES = """
-n 5 --bind-to core
-n 5 --bind-to socket
-n 6 --bind-to numa
-n 5 --bind-to l3cache
-n 5 --bind-to l2cache
-n 5 --map-by core
-n 5 --map-by socket
-n 7 --map-by numa
-n 9 --map-by L3cache
-n 3 --map-by l2
-n 5 --map-by hwthread
--map-by package
--map-by hwthread
-n 5 --map-by socket --bind-to core
-n 5 --map-by socket --bind-to core --rank-by slot
-n 7 --map-by numa --bind-to core --rank-by span
-n 7 --map-by l3cache --bind-to core --rank-by fill
-n 9 --map-by socket --bind-to numa
-n 9 --map-by socket --bind-to l3cache
-n 9 --map-by slot --bind-to numa
-n 5 --map-by slot --bind-to core
-n 5 --map-by socket --bind-to none
-n 5 --use-hwthread-cpus
--use-hwthread-cpus
-n 5 --use-hwthread-cpus --bind-to core
-n 5 --use-hwthread-cpus --map-by socket --bind-to hwthread
-n 5 --map-by core:HWTCPUS
-n 4 --map-by numa:HWTCPUS:PE=3
-n 3 --map-by slot:PE=3 --bind-to hwthread
-n 4 --map-by slot:PE=3
--map-by slot:PE=4
-n 3 --map-by :PE=3
-n 3 --cpus-per-proc 2
-n 4 --map-by socket:PE=3
-n 4 --map-by numa:PE=2 --rank-by slot
--map-by ppr:1:socket:PE=6
--map-by ppr:2:socket
--map-by ppr:2:socket:PE=4 --bind-to core
--map-by ppr:2:numa --bind-to core
--map-by ppr:2:numa:pe=2 --rank-by span
--map-by ppr:1:l3cache:pe=2
--map-by ppr:1:core
--map-by ppr:6:node --bind-to numa
--map-by ppr:3:node:PE=2
-npersocket 3
-npersocket 2 --bind-to core
-N 5 --bind-to core
-n 3 --cpu-set 1,2,5
-n 2 --cpu-set 2,3 --bind-to core
--cpu-list 0,4
-n 3 --map-by pe-list=9,3,2:ordered
-n 3 --map-by pe-list=1,3,6:hwtcpus
--host a:34 -n 34 --bind-to core:overload-allowed
--host a:34 -n 34 --map-by slot --bind-to core:overload-allowed
--host a:34 -n 34 --map-by socket --bind-to core:overload-allowed
--host a:4,b:4 -n 6 --bind-to core
--host a:4,b:4 -n 7 --map-by node --bind-to core
--host a:3,b:1,c:2 --map-by node --bind-to core
--host a:4,b:4 -n 7 --map-by node --rank-by slot --bind-to core
--host a:3,b:3 -n 5 --rank-by node --bind-to core
--host a:5,b:5 --map-by socket --bind-to core
--host a:5,b:5 --map-by socket --bind-to core --rank-by node
--host a:8,b:8 -n 12 --map-by numa --rank-by span
--host a:8,b:8 -n 11 --map-by socket:SPAN --bind-to core
--host a:8,b:8 -n 11 --map-by numa:SPAN --rank-by fill
--host a:2,b:1 -n 7 --map-by slot:OVERSUBSCRIBE --bind-to none
--host a:2,b:1 -n 7 --map-by node:OVERSUBSCRIBE --bind-to none
--host localhost:4,b:4,c:4 -n 6 --map-by core:NOLOCAL
--host a:3,b:3 -n 6 --map-by ppr:8:socket --bind-to core
--host a:16,b:16 -n 20 --bind-to core --rank-by span
--map-by socket:HWTCPUS --bind-to hwthread
--hostfile names --map-by core
--hostfile names -n 20 --map-by socket
--hostfile names --map-by ppr:1:numa:PE=2
--hostfile names --map-by ppr:2:socket --rank-by node
--hostfile names --map-by slot:PE=8
--hostfile names -npernode 3 --bind-to core
--hostfile slots -n 6 --map-by socket:PE=4
--hostfile slots -n 6 --map-by node:PE=4
--hostfile slots -n 4 --map-by pe-list=6,1:ordered
--host a:4,b:4,c:4 --map-by seq:file=order --bind-to core
--host a:4,b:4,c --rankfile ranks
--host a:4,b:4 --map-by rankfile:file=relative
--map-by socket --bind-to core -n 3 true : -n 2
--host a:3,b:3 --map-by numa -n 2 true : -n 3
--map-by numa --bind-to core --app programs
"""
HYDRA_LINES = """
-bind-to core:1
-bind-to core:3
-bind-to hwthread:3
-bind-to numa:2
-bind-to socket:1
-bind-to l3cache:1
-bind-to core:2 -map-by socket
-bind-to core:3 -map-by numa
-bind-to hwthread:1 -map-by core
-bind-to core -map-by l3cache:2
-bind-to socket:1 -map-by core:2
-bind-to rr
-bind-to user:0+2,1+4,3,2
-bind-to user:4-7x2,9
"""

Placement = dict[int, tuple[str, set[int] | None]]


def numbers(text: str) -> set[int]:
    spans = [[int(end) for end in span.split("-")] for span in text.split(",")]
    return {number for span in spans for number in range(span[0], span[-1] + 1)}


def godwit_places(machine: str, words: list[str]) -> Placement:
    result = run(MPIEXEC, "--display-map", "--do-not-launch", *words, env={"HWLOC_SYNTHETIC": machine})
    assert result.status == 0, result.errors
    found = re.findall(r"rank (\d+) is (bound)?.* CPUs (\S+) of (\S+)", result.errors)
    return {int(rank): (host, numbers(cpus) if bound else None) for rank, bound, cpus, host in found}


def open_mpi_places(machine: str, words: list[str]) -> Placement:
    assert run(OPEN_MPI / "lstopo-no-graphics", "--input", machine, "machine.xml").status == 0
    flags = "--allow-run-as-root --prtemca hwloc_use_topo_file machine.xml --display map --runtime-options donotlaunch"
    result = run(*ALONE, OPEN_MPI / "mpirun", *flags.split(), *words)
    threads = int(machine.rpartition(":")[2])
    places: Placement = {}
    for node in result.output.split("Data for node: ")[1:]:
        for rank, bound in re.findall(r"Process rank: (\d+) Bound: (.*)", node):
            cpus = set()
            for kind, listed in re.findall(r"(core|hwt):L?([-,\d]+)", bound):
                width = threads if kind == "core" else 1
                cpus |= {number * width + thread for number in numbers(listed) for thread in range(width)}
            places[int(rank)] = (node.split()[0], cpus or None)
    assert places, result.output + result.errors
    return places


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("line", OPEN_MPI_LINES.strip().splitlines())
def test_open_mpi(line: str, machine: str) -> None:
    for name, text in FILES.items():
        Path(name).write_text(text)
    words = line.split() + ["true"] * ("--app" not in line)
    ours = godwit_places(machine, words)
    if "--bind-to hwthread" in line and "--use-hwthread-cpus" not in line:
        # Open MPI would show only the cores that the threads are in.
        words = [word + ":HWTCPUS" * word.startswith("slot") for word in words]
    assert ours == open_mpi_places(machine, words)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("line", HYDRA_LINES.strip().splitlines())
def test_hydra(line: str, machine: str) -> None:
    words = ["-n", "7", *line.split(), "true"]
    result = run(*ALONE, CACHE / "mpich/bin/mpiexec", *words, env={"HWLOC_SYNTHETIC": machine, "HYDRA_TOPO_DEBUG": "1"})
    found = re.findall(r"process (\d+) binding: ([01]+)", result.output)
    theirs = {int(rank): {cpu for cpu, bit in enumerate(mask) if bit == "1"} for rank, mask in found}
    assert {rank: cpus for rank, (_, cpus) in godwit_places(machine, words).items() if cpus} == theirs
