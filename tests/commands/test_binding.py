"""Binding, on this machine and on machines that hwloc makes up."""

import os
import re
from pathlib import Path

import pytest
from jobs import MPIEXEC, Word, run

CPUS = os.sched_getaffinity(0)
SERVER = "pack:2 numa:1 l3:2 core:3 pu:2"
TWO_PACKAGES = "pack:2 numa:2 core:4 pu:1"


def cpu_set(text: str) -> set[int]:
    spans = [[int(end) for end in span.split("-")] for span in text.split(",")]
    return {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}


def affinities(*launcher: Word) -> list[set[int]]:
    result = run(*launcher, "--tag-output", "grep", "Cpus_allowed_list", "/proc/self/status")
    assert result.status == 0
    return [cpu_set(line.split()[-1]) for line in result.lines]


def reported(machine: str, *options: Word) -> list[str]:
    result = run(MPIEXEC, "--report-bindings", *options, "true", env={"HWLOC_SYNTHETIC": machine})
    assert result.status == 0
    return re.findall(r"is bound to CPUs (.*)", result.errors)


def test_ranks_run_where_the_report_says() -> None:
    report = run(MPIEXEC, "-n", 2, "--report-bindings", "true").errors
    assert affinities(MPIEXEC, "-n", 2) == [cpu_set(cpus) for cpus in re.findall(r"CPUs (.*)", report)]


def test_one_rank_a_core_gives_disjoint_shares() -> None:
    shares = affinities(MPIEXEC)
    assert sorted(cpu for share in shares for cpu in share) == sorted(CPUS)


@pytest.mark.parametrize("options", [("-n", 1), ("-n", len(CPUS) + 1), ("-n", 2, "-bind-to", "none")])
def test_unbound(options: tuple[Word, ...]) -> None:
    assert affinities(MPIEXEC, *options) == [CPUS] * int(str(options[1]))


@pytest.mark.parametrize("level", ["share", "hwthread", "core", "numa", "package"])
def test_binding_stays_inside_the_inherited_affinity(level: str) -> None:
    assert affinities("taskset", "-c", max(CPUS), MPIEXEC, "-n", 2, "--bind-to", level) == [{max(CPUS)}] * 2


@pytest.mark.parametrize("ranks", range(1, 13))
def test_shares_are_whole_cores_that_cover_the_machine(ranks: int) -> None:
    shares = [cpu_set(cpus) for cpus in reported(SERVER, "-n", ranks)]
    assert len(shares) == ranks
    assert sorted(cpu for share in shares for cpu in share) == list(range(24))
    assert all(cpu ^ 1 in share for share in shares for cpu in share)
    assert ranks == 1 or all(len({cpu // 12 for cpu in share}) == 1 for share in shares)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-n 13", []),
        ("-n 4", ["0-5", "6-11", "12-17", "18-23"]),
        ("-n 2 --bind-to hwthread", ["0", "1"]),
        ("-n 2 -bind-to core", ["0-1", "2-3"]),
        ("-n 2 --bind-to=L3cache", ["0-5", "6-11"]),
        ("-n 2 --bind-to numa", ["0-11", "12-23"]),
        ("-n 4 --bind-to socket", ["0-11", "0-11", "12-23", "12-23"]),
    ],
)
def test_levels(options: str, expected: list[str]) -> None:
    assert reported(SERVER, *options.split()) == expected


def test_a_level_that_the_machine_lacks() -> None:
    result = run(MPIEXEC, "-n", 1, "--bind-to", "l2cache", "true", env={"HWLOC_SYNTHETIC": SERVER})
    assert result.status == 2
    assert "finds no l2cache" in result.errors


def placed(machine: str, words: str, folder: Path | None = None) -> str:
    """Each rank's host and CPUs. Words with "=" before the first flag are variables."""
    variables, _, flags = f" {words}".partition(" -")
    env = {"HWLOC_SYNTHETIC": machine} | dict(word.split("=", 1) for word in variables.split())
    result = run(MPIEXEC, "--launcher", "fork", "--display-map", *f"-{flags}".split(), "true", env=env, cwd=folder)
    assert result.status == 0, result.errors
    found = re.findall(r"rank (\d+) is (bound)?.* CPUs (\S+) of (\S+)", result.errors)
    places = {int(rank): f"{host}:" * ("host" in words) + (cpus if bound else "-") for rank, bound, cpus, host in found}
    return " ".join(places[rank] for rank in range(len(places)))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--map-by ppr:1:socket:PE=6", "0-5 8-13"),
        ("--map-by ppr:1:numa:pe=3 --rank-by span", "0-2 4-6 8-10 12-14"),
        ("-npersocket 2", "0-7 0-7 8-15 8-15"),
        ("-n 3 --map-by sock", "0-7 0-7 8-15"),
        ("-n 3 --map-by socket --bind-to share", "0-3 4-7 8-15"),
        ("-n 2 --map-by socket --oversubscribe", "- -"),
        ("-n 17 --map-by core", " ".join("-" * 17)),
        ("-n 5 --map-by socket --bind-to core", "0 1 2 8 9"),
        ("-n 5 --map-by socket --bind-to core --rank-by slot", "0 8 1 9 2"),
        ("-n 5 --map-by socket --bind-to core --rank-by core", "0 1 2 8 9"),
        ("-n 4 --map-by ppr:2:socket --bind-to core --rank-by socket", "0 8 1 9"),
        ("-n 5 -N 5 --bind-to numa", "0-3 0-3 0-3 0-3 4-7"),
        ("-n 3 -ppn 3 --bind-to numa", "0-3 4-7 8-11"),
        ("-N 4 --map-by socket:PE=2", "0-1 2-3 8-9 10-11"),
        ("-n 2 --map-by core --bind-to socket", "0-7 0-7"),
        ("-n 5 --cpus-per-proc 3", "0-2 3-5 8-10 11-13 6-7,14"),
        ("-n 2 --map-by core:PE=4", "0-3 4-7"),
        ("-n 3 --map-by slot:PE=8", "0-7 8-15 0-7"),
        ("-n 2 --map-by numa:PE=6", "0-5 8-13"),
        ("-n 2 --bind-to l2cache:if-supported", "- -"),
        ("--cpu-set 2,5-6", "2,5-6 2,5-6 2,5-6"),
        ("-n 2 --cpu-set 4-11 --map-by socket --bind-to core", "4 8"),
        ("--cpu-list 9,2-3 --bind-to cpu-list:ordered", "9 2 3"),
        ("-n 2 --map-by socket --bind-to core true : -n 2", "0 8 1 9"),
        ("--host a:2,b:2 --map-by socket --rank-by node", "a:0-7 b:0-7 a:8-15 b:8-15"),
        ("--host a:4,b:4 -n 5 --map-by socket:span --bind-to core", "a:0 a:8 b:0 b:8 a:1"),
        ("--host a:16,b:16 -n 3 --map-by slot:PE=8", "a:0-7 a:8-15 b:0-7"),
        ("--host a:1,b:3 -n 3 --map-by ppr:2:socket", "a:0-7 b:0-7 b:0-7"),
        ("--host localhost,b -nolocal --bind-to core", "b:0"),
        ("-n 3 -bind-to core:6", "0-5 6-11 0-1,12-15"),
        ("-n 3 -bind-to socket:1", "0-7 8-15 0-7"),
        ("-n 4 -bind-to core:2 -map-by socket", "0-1 8-9 2-3 10-11"),
        ("-n 5 -bind-to user:0+2,4-5x2,9", "0,2 4-5 4-5 9 -"),
        ("-n 3 --cpu-bind list:0,2:9", "0,2 9 0,2"),
        ("-n 2 --cpu-bind verbose,list:0,3:8-9", "0,3 8-9"),
        ("-n 2 --cpu-bind depth -d 4", "0-3 4-7"),
        ("OMPI_MCA_rmaps_base_mapping_policy=numa -n 2", "0-3 4-7"),
        ("PRTE_MCA_hwloc_default_binding_policy=core -n 2", "0 1"),
        ("OMPI_MCA_hwloc_base_binding_policy=core -n 2 --bind-to-socket", "0-7 8-15"),
        ("-n 2 --mca rmaps_base_mapping_policy numa", "0-3 4-7"),
        ("HYDRA_BINDING=core:2 -n 2", "0-1 2-3"),
    ],
)
def test_mapping_ranking_and_binding(words: str, expected: str) -> None:
    assert placed(TWO_PACKAGES, words) == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-n 3 --use-hwthread-cpus", "0 1 2"),
        ("-n 2 --use-hwthread-cpus --bind-to core", "0-1 2-3"),
        ("-n 2 --map-by core --bind-to hwthread", "0 2"),
        ("-n 2 --map-by socket:PE=3", "0-5 12-17"),
        ("-n 2 --map-by socket:HWTCPUS:PE=3", "0-2 12-14"),
        ("--use-hwthread-cpus --map-by slot:PE=12", "0-11 12-23"),
        ("I_MPI_PIN=off -n 2", "- -"),
        ("I_MPI_PIN=on -n 2", "0-11 12-23"),
        ("I_MPI_PIN_DOMAIN=core -n 4", "0-1 2-3 12-13 14-15"),
        ("I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=compact -n 3", "0-1 2-3 4-5"),
        ("I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=scatter -n 5", "0-1 12-13 6-7 18-19 2-3"),
        ("I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=spread -n 3", "0-1 8-9 16-17"),
        ("I_MPI_PIN_DOMAIN=socket -n 4", "0-11 0-11 12-23 12-23"),
        ("I_MPI_PIN_DOMAIN=cache3 -n 2", "0-5 12-17"),
        ("I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=4 -n 2", "0-3 12-15"),
        ("I_MPI_PIN_DOMAIN=2 I_MPI_PIN_CELL=core -n 2", "0-3 12-15"),
        ("I_MPI_PIN_DOMAIN=auto:compact -n 3", "0-7 8-15 16-23"),
        ("I_MPI_PIN_DOMAIN=2:scatter I_MPI_PIN_ORDER=compact -n 1", "0,12"),
        ("I_MPI_PIN_DOMAIN=[f0,3] -n 2", "4-7 0-1"),
        ("I_MPI_PIN_PROCESSOR_LIST=5,2-3 -n 4", "5 2 3 5"),
        ("I_MPI_PIN_PROCESSOR_LIST=4-5, -n 2", "4 5"),
        ("I_MPI_PIN_PROCESSOR_LIST=1,99 -n 2", "1 -"),
        ("I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter -n 2", "0-1 12-13"),
        ("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0-11 -n 2", "12-17 18-23"),
        ("I_MPI_PIN_DOMAIN=socket -n 2 --bind-to core", "0-1 2-3"),
        ("I_MPI_PIN_DOMAIN=core -n 2 --no-variables", "0-11 12-23"),
        ("-n 2 -genv I_MPI_PIN_DOMAIN cache3", "0-5 12-17"),
        ("-n 1 -env I_MPI_PIN_PROCESSOR_LIST 7 true : -n 1 -env I_MPI_PIN 0", "7 -"),
        ("-n 2 -binding domain=core;order=scatter", "0-1 12-13"),
        ("-n 2 -binding map=4,9", "4 9"),
        ("MV2_CPU_MAPPING=0,1:6-7 -n 2", "0-1 6-7"),
    ],
)
def test_hardware_threads_and_pinning_variables(words: str, expected: str) -> None:
    assert placed(SERVER, words) == expected


def test_a_second_kind_of_memory_is_no_second_numa_domain() -> None:
    assert placed("pack:2 [numa] [numa] core:2 pu:1", "--map-by ppr:1:numa") == "0-1 2-3"


def test_logical_and_system_numbers() -> None:
    machine = "pack:1 core:2 pu:2(indexes=0,2,1,3)"
    assert placed(machine, "--cpu-set 1") == "1,3"
    assert placed(machine, "-n 2 --bind-to hwthread") == "0 2"
    assert placed(machine, "-n 2 -bind-to rr") == "0 1"
    assert placed(machine, "I_MPI_PIN_DOMAIN=2:platform -n 2") == "0-1 2-3"


@pytest.mark.skipif(len(CPUS) < 2, reason="one CPU leaves no choice")
@pytest.mark.parametrize("words", ["-bind-to user:{}x2", "-genv I_MPI_PIN_PROCESSOR_LIST {}", "--cpu-bind list:{}"])
def test_a_list_binds_real_ranks(words: str) -> None:
    assert affinities(MPIEXEC, "-n", 2, *words.format(max(CPUS)).split()) == [{max(CPUS)}] * 2


@pytest.mark.parametrize(
    "text",
    [
        b"rank 0=a slot=1:0-2\nrank 1=b slot=0,9\nrank 2=a slot=0:*;1:7\nrank 3=b\n",
        b"\xef\xbb\xbf# \xe9\r\nRANK 3 = +n1\r\n\r\nrank\t2=A Slot = 0-7, 15 # x\r\n"
        b"rank 1=b slot=0,9 \rrank 0=+N0 slot=S1:0-2",
    ],
)
@pytest.mark.parametrize("flag", ["-rf ranks", "--map-by rankfile:file=ranks"])
def test_rankfiles(flag: str, text: bytes, tmp_path: Path) -> None:
    (tmp_path / "ranks").write_bytes(text)
    assert placed(TWO_PACKAGES, f"--host a,b {flag}", tmp_path) == "a:8-10 b:0,9 a:0-7,15 b:-"
    assert placed(TWO_PACKAGES, f"--host a,b -n 2 {flag}", tmp_path) == "a:8-10 b:0,9"


def refusal(*words: Word, env: dict[str, str] | None = None, cwd: Path | None = None) -> str:
    result = run(
        MPIEXEC, "--launcher=fork", *words, "echo", env={"HWLOC_SYNTHETIC": TWO_PACKAGES} | (env or {}), cwd=cwd
    )
    assert (result.status, result.output, result.errors.count("\n")) == (2, "", 1)
    return result.errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rank 0=a slot=1", "line 2: rank 0 is on line 1 too"),
        ("rank 2=a slot=1", "no line for rank 1"),
        ("rank 1 a slot=1", "line 2: it is not of the form"),
        ("rank -1=a slot=1", "line 2: it is not of the form"),
        ("rank 99999999999=a slot=1", "line 2: it is not of the form"),
        ("rank 1=a 3", "line 2: it is not of the form"),
        ("rank 1=a slot=1 2", 'line 2: "1 2" are no slots'),
        ("rank 1=a slot=3-1", "are no slots"),
        ("rank 1=a slot=", "are no slots"),
        ("rank 1=-oProxyCommand slot=1", "is no host name"),
        ("rank 1=+n1 slot=1", "line 2: there is no host +n1"),
        ("rank 1=a slot=16", "line 2: there is no slot=16"),
        ("rank 1=a slot=0:8", "line 2: there is no slot=0:8"),
        ("rank 1=a slot=2:0", "line 2: there is no slot=2:0"),
    ],
)
def test_a_bad_rankfile(line: str, message: str, tmp_path: Path) -> None:
    (tmp_path / "ranks").write_text(f"rank 0=a slot=0\n{line}\n")
    assert message in refusal("--rankfile", "ranks", cwd=tmp_path)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--rank-by chair", "--rank-by"),
        ("--map-by l", "cannot map by"),
        ("--map-by core:PE=0", "PE="),
        ("--map-by l2cache", "finds no l2cache"),
        ("--map-by rankfile", "names no file"),
        ("--map-by core:ordered", "ORDERED"),
        ("--bind-to core:firmly", "cannot bind to"),
        ("-n 17 --bind-to core:no-overload", "NO-OVERLOAD"),
        ("--cpu-set 1,,2", "is no list of CPUs"),
        ("--cpu-set 16", "names core 16"),
        ("-bind-to user:0,a", "cannot bind to"),
        ("-n 2 -bind-to user:0,99", "local rank 1"),
        ("-binding colour=red", "-binding"),
        ("-nolocal", "leaves no host"),
        ("-genv I_MPI_PIN perhaps", "I_MPI_PIN is"),
        ("-genv I_MPI_PIN_DOMAIN chair", "I_MPI_PIN_DOMAIN=chair"),
        ("-genv I_MPI_PIN_DOMAIN [f,g]", "I_MPI_PIN_DOMAIN=[f,g]"),
        ("-genv I_MPI_PIN_PROCESSOR_LIST all:shift=2", "I_MPI_PIN_PROCESSOR_LIST="),
        ("-genv I_MPI_PIN_PROCESSOR_EXCLUDE_LIST 0-99", "leaves the job a CPU"),
        ("-x OMPI_MCA_rmaps_base_mapping_policy=chair", "OMPI_MCA_rmaps_base_mapping_policy: cannot map"),
    ],
)
def test_mistakes(words: str, message: str) -> None:
    assert message in refusal(*words.split())


@pytest.mark.parametrize(
    ("words", "expected", "logins"),
    [
        ("--map-by ppr:1:socket", "1:0-1 1:2-3 2:0-2", 4),
        ("--map-by core", "1:0 1:1 1:2 1:3 2:0 2:1 2:2", 4),
        ("--map-by slot:PE=2", "1:0-1 1:2-3 2:0-1", 4),
        ("-n 5 --map-by socket:span --bind-to core", "1:0 1:2 2:0 1:1 1:3", 4),
        ("-ppn allcores -n 5 --bind-to socket", "1:0-1 1:0-1 1:2-3 1:2-3 2:0-2", 4),
        ("-ppn 2 --map-by socket", "1:0-1 1:2-3 2:0-2 2:0-2", 2),
    ],
)
def test_hosts_that_differ(words: str, expected: str, logins: int, tmp_path: Path) -> None:
    """The addresses are multicast ones set aside for documentation, and the launcher stays on this machine."""
    (tmp_path / "hosts").write_text("233.252.0.1\n233.252.0.2\n")
    (tmp_path / "login").write_text(
        "#!/bin/sh\necho $1 >>logins\n"
        'case $1 in *1) machine="pack:2 core:2 pu:1";; *) machine="pack:1 core:3 pu:1";; esac\n'
        'shift; HWLOC_SYNTHETIC=$machine exec sh -c "exec $*"\n'
    )
    (tmp_path / "login").chmod(0o755)
    flags = ("--launcher-exec", "./login", "-hostfile", "hosts", "--display-map", *words.split())
    result = run(MPIEXEC, *flags, "true", cwd=tmp_path, env={"HWLOC_SYNTHETIC": "core:9 pu:1"})
    found = sorted(re.findall(r"rank (\d) is bound to CPUs (\S+) of 233.252.0.(\d)", result.errors))
    assert (result.status, " ".join(f"{host}:{cpus}" for _, cpus, host in found)) == (0, expected)
    assert len((tmp_path / "logins").read_text().split()) == logins


def test_a_host_that_the_survey_cannot_reach() -> None:
    result = run(MPIEXEC, "--launcher-exec", "false", "--host", "233.252.0.1", "-npersocket", 1, "echo")
    assert (result.status, result.output) == (1, "")
    assert "cannot start an agent on 233.252.0.1" in result.errors
