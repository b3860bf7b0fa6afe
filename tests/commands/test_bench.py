"""godwit-bench: its cases, its files, and its page in Chromium. Counters are checked, and times only for their form."""

import json
import os
import shutil
import signal
import sys
from html.parser import HTMLParser
from pathlib import Path
from subprocess import STDOUT
from xml.etree import ElementTree

import pytest
from jobs import MPIEXEC, PREFIX, run, start

BENCH = PREFIX / "bin/godwit-bench"
BRIEFLY = ("--rounds", 1, "--sizes", "1,8,40000", "-o", "run")
TCP = {"GODWIT_TRANSPORT": "tcp"}
HOSTILE = "_<script>document.title='x'</script><img src=x>$\\frac{$ &amp; \"é"

# What a program sees of another MPI, and of a faulty one.
STRANGER = """
#include <mpi.h>
#include <string.h>
int MPI_Get_library_version(char *version, int *length)
{
    *length = (int)strlen(strcpy(version, "Other MPI 1.0,\\tbuilt today\\nand more"));
    return MPI_SUCCESS;
}
int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request)
{
    return PMPI_Isend(data, count - FAULTY, type, peer, tag, comm, request);
}
int MPI_Put(const void *out, int sent, MPI_Datatype from, int peer, MPI_Aint at, int count, MPI_Datatype to, MPI_Win w)
{
    return PMPI_Put(out, sent - FAULTY, from, peer, at, count - FAULTY, to, w);
}
int MPI_Alltoall(const void *out, int sent, MPI_Datatype from, void *in, int count, MPI_Datatype to, MPI_Comm comm)
{
    return PMPI_Alltoall(out, sent - FAULTY, from, in, count - FAULTY, to, comm);
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def tables() -> dict[str, dict]:
    return {table["case"]: table for table in json.loads(Path("run.json").read_text())["tables"]}


def median(table: dict, series: str, x: int, column: str) -> float:
    (row,) = (row for row in table["rows"] if (row["series"], row["x"]) == (series, x))
    return row["figures"][column]["median"]


def series(table: dict) -> set[str]:
    return {row["series"] for row in table["rows"]}


def stranger(faulty: int) -> str:
    Path("stranger.c").write_text(STRANGER)
    return f"'{PREFIX}/bin/mpicc' -DFAULTY={faulty} stranger.c"


def script(text: str) -> Path:
    path = Path("my launcher").absolute()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory: pytest.TempPathFactory) -> Path:
    name = tmp_path_factory.mktemp("saved") / "run"
    result = run(BENCH, "latency", *BRIEFLY, "-n", 2, "-o", name, "--label", HOSTILE)
    assert result.status == 0, result
    return name.with_suffix(".json")


def test_every_case_across_nodes() -> None:
    result = run(BENCH, *BRIEFLY, "-n", 5, "--", "--launcher", "fork", "--host", "a:2,b:3")
    assert result.status == 0, result
    assert "round 1, job 1 of" in result.errors
    found = tables()
    assert len(found) == Path("run.html").read_text().count("<h2") == result.output.count("\n# ") == 12
    for table in found.values():
        assert set(table["plotted"]) <= {column for row in table["rows"] for column in row["figures"]}
        for figure in (figure for row in table["rows"] for figure in row["figures"].values()):
            assert figure["high"] is None or figure["low"] <= figure["median"] <= figure["high"]

    tags, rate, halo = found["tags"], found["rate"], found["halo"]
    assert median(tags, "header cache on", 1, "Cache hits (%)") > 90
    assert median(tags, "header cache off", 1, "Cache hits (%)") == 0
    assert median(tags, "header cache on", 1, "Header bytes") < median(tags, "header cache on", 32768, "Header bytes")
    messages = median(rate, "2 pairs, coalescing on", 8, "Messages/s")
    assert median(rate, "2 pairs, coalescing on", 8, "MB/s") == pytest.approx(messages * 8e-6, rel=1e-3)
    assert median(rate, "2 pairs, coalescing on", 8, "Packets/s") < messages
    assert median(rate, "1 pair, coalescing off", 8, "Packets/s") == pytest.approx(
        median(rate, "1 pair, coalescing off", 8, "Messages/s"), rel=1e-3
    )
    assert series(halo) == {"by hand", "collective, direct", "collective, planned"}
    assert median(halo, "collective, planned", 8, "Packets a rank") < median(
        halo, "collective, direct", 8, "Packets a rank"
    )
    assert "Break-even" in result.output
    assert [row["x"] for row in found["peers"]["rows"] if row["transport"] != "ofi"] == [1, 3, 4]
    assert ("no RDMA device" in result.output) != any(Path("/sys/class/infiniband").glob("*"))


def test_a_pair_whose_second_rank_sat_out_the_other_pairs() -> None:
    result = run(BENCH, "rate", *BRIEFLY, "--sizes", 8, "--", "--launcher", "fork", "--host", "a:4,b:1")
    assert result.status == 0, result


def test_memory_is_the_rank_s_own_and_not_its_launcher_s() -> None:
    heavy = "import os, sys; ballast = b'x' * (256 << 20); os.execv(sys.argv[1], sys.argv[1:])"
    launcher = script(f"""shift 2; exec '{MPIEXEC}' -n 2 '{sys.executable}' -c "{heavy}" "$@" """)
    assert run(BENCH, "peers", *BRIEFLY, "-n", 2, "--mpiexec", launcher, env=TCP).status == 0
    (row,) = (row for row in tables()["peers"]["rows"] if row["transport"] == "tcp")
    assert 0 < row["figures"]["Resident (MiB)"]["median"] < 256


def test_offload_without_a_core_is_skipped_and_not_mislabelled() -> None:
    result = run("taskset", "-c", min(os.sched_getaffinity(0)), BENCH, "progress", *BRIEFLY, env=TCP)
    assert result.status == 0, result
    assert "Skipped (progress, tcp, offload): no core is spare" in result.output
    assert {name.rpartition(" ")[2] for name in series(tables()["progress"])} == {"manual", "independent"}


def test_providers_are_labelled_and_a_failed_job_loses_no_other() -> None:
    launcher = script(f"""
        [ "$GODWIT_OFI_PROVIDER $GODWIT_RDMA $GODWIT_MATCHING" = "udp;ofi_rxd ud fabric" ] && echo broken >&2 && exit 3
        exec env -u GODWIT_OFI_PROVIDER -u GODWIT_RDMA -u GODWIT_MATCHING GODWIT_TRANSPORT=tcp '{MPIEXEC}' "$@"
    """)
    result = run(BENCH, "peers", *BRIEFLY, "-n", 2, "--mpiexec", launcher, "--providers", "udp;ofi_rxd")
    assert result.status == 1
    assert series(tables()["peers"]) == {"", "emulated UD udp;ofi_rxd, library matching"}
    assert "udp;ofi_rxd, fabric matching): the job ended with status 3: broken" in result.output


@pytest.mark.parametrize(
    ("provider", "note", "accesses"),
    [
        ("tcp;ofi_rxm", "Provider (fabric): emulated tcp;ofi_rxm, with RDMA.", [(1, 0), (2, 3), (3, 2)]),
        ("udp;ofi_rxd", "Provider (fabric): emulated udp;ofi_rxd, without RDMA.", [(0, 0)] * 3),
        ("", "No fabric (fabric, shm,tcp): it ran on TCP.", [(0, 0)] * 3),
    ],
    ids=["rxm", "rxd", "tcp"],
)
def test_the_check_of_a_fabric(provider: str, note: str, accesses: list[tuple[int, int]]) -> None:
    env = {"GODWIT_OFI_PROVIDER": provider} if provider else {"GODWIT_TRANSPORT": "shm,tcp"}
    result = run(BENCH, "fabric", *BRIEFLY, "--sizes", "8,300000", "--", "--launcher", "fork", "--host", "a,b", env=env)
    assert result.status == 0, result
    table = tables()["fabric"]
    assert table["notes"] == [note]
    for name, counts in zip(("send and receive", "lock, put, unlock", "lock, get, unlock"), accesses, strict=True):
        assert (median(table, name, 300000, "RDMA reads"), median(table, name, 300000, "RDMA writes")) == counts


def test_another_mpi_has_no_variants_and_no_counters() -> None:
    result = run(BENCH, "rate", *BRIEFLY, "-n", 2, "--mpicc", stranger(0))
    assert result.status == 0, result
    assert result.output.startswith("Other MPI 1.0\n")
    assert series(tables()["rate"]) == {"1 pair"}
    assert list(tables()["rate"]["rows"][0]["figures"]) == ["MB/s", "Messages/s"]
    assert sorted(os.listdir()) == ["run.html", "run.json", "stranger.c"]


def test_a_lost_byte_is_noticed() -> None:
    cases = "rate", "updates", "overlap", "progress", "peers", "collectives", "halo", "exchange", "memory", "fabric"
    assert run(BENCH, *cases, *BRIEFLY, "-n", 2, "--mpicc", stranger(1)).status == 1
    for table in tables().values():
        assert not table["rows"]
        assert "received wrong data" in table["notes"][0]


def test_an_interrupted_run_is_saved() -> None:
    with start(BENCH, "latency", *BRIEFLY, "--rounds", 1000, "--seconds", 1000, env=TCP, stderr=STDOUT) as job:
        job.read_until("round 2,")
        job.process.send_signal(signal.SIGINT)
        assert job.finish().status == 130
    assert tables()["latency"]["rows"]
    assert "interrupted" in Path("run.html").read_text()


def test_a_launcher_that_hangs_or_starts_strangers() -> None:
    assert "did not end in 0.1 s" in run(BENCH, "--timeout", 0.1, "--mpiexec", script("exec sleep 100")).errors
    assert "did not start one job" in run(BENCH, "--mpiexec", script('shift 2; "$@"; "$@"'), "-n", 2).errors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("latncy", "Choose from latency"),
        ("--host a,b", "after --"),
        ("-- -n 4", "Give -n to godwit-bench"),
        ("-n 1", "2 or more"),
        ("--sizes 8,0", "from 1 to"),
        ("--timeout nan", "--timeout above 0"),
        ("-o missing/run", "cannot write"),
        ("--mpiexec missing", "No such file"),
        ("--mpicc false", "could not build"),
        ("--show missing.json", "No such file"),
        ("--show /dev/zero", "over 16 MiB"),
    ],
)
def test_mistakes(words: str, message: str) -> None:
    result = run(BENCH, *words.split())
    assert result.status in (1, 2)
    assert message in result.errors
    assert "Traceback" not in result.errors
    assert not os.listdir()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "has format 2"),
        ('"format"', '"form"', "format is missing"),
        ("{", "", "is damaged"),
        ("{", "[" * 10000, "is damaged"),
        ('"x": 1,', '"x": "1",', "tables[0].rows[0].x is not valid"),
        ('"low":', '"low": NaN, "was":', "low is not valid"),
    ],
    ids=range(6),
)
def test_damaged_and_newer_files(saved: Path, old: str, new: str, message: str) -> None:
    Path("bad.json").write_text(saved.read_text().replace(old, new, 1))
    result = run(BENCH, "--show", saved, "bad.json")
    assert result.status == 1
    assert result.errors.startswith("godwit-bench: bad.json ")
    assert message in result.errors


def test_figures_are_kept_without_matplotlib() -> None:
    Path("matplotlib.py").write_text("raise ImportError('absent')")
    result = run(BENCH, "latency", *BRIEFLY, env=TCP | {"PYTHONPATH": "."})
    assert result.status == 0
    assert "Install matplotlib" in result.errors
    assert tables()["latency"]["rows"]


def test_the_readme_s_plot(saved: Path) -> None:
    plot = sys.executable, "-B", Path(__file__).parents[2] / "bench/plot.py", "plot.svg"
    assert run(BENCH, "latency", "rate", "progress", *BRIEFLY, "-n", 2, "--label", HOSTILE, env=TCP).status == 0
    assert run(*plot, "run.json").status == 0
    assert HOSTILE in ElementTree.parse("plot.svg").getroot().itertext()
    assert "has no figures of the case rate" in run(*plot, saved).errors


def test_the_comparison_fills_its_table() -> None:
    compare = sys.executable, "-B", Path(__file__).parents[2] / "bench/compare.py", "--prefix", PREFIX
    result = run(*compare, "--peers", "--rounds", 1, "--ranks", 2, "--plot", "plot.svg")
    if "unshare failed" in result.errors:
        pytest.skip("it needs a network namespace")
    assert result.status == 0
    heading, _, *rows = result.output.splitlines()
    assert heading == "| Case | Godwit |"
    assert min(float(row.split("|")[2].replace(",", "")) for row in rows) > 0
    assert "Godwit" in ElementTree.parse("plot.svg").getroot().itertext()


class Page(HTMLParser):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag: str, attrs: list) -> None:
        self.tags.append(tag)
        assert all(value.startswith("#") for name, value in attrs if name.endswith(("href", "src")))

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


def test_runs_side_by_side_in_chromium(saved: Path) -> None:
    other = json.loads(saved.read_text()) | {"label": "second", "hosts": [HOSTILE, "\x1b[2J\ud800"]}
    Path("other.json").write_text(json.dumps(other, indent=2), encoding="utf-8-sig", newline="\r\n")
    result = run(BENCH, "--show", saved, "other.json", "-o", "both.html")
    assert result.status == 0, result
    assert "\x1b" not in result.output

    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --user-data-dir=profile --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    with start(shutil.which("chromium"), *flags.split(), Path("both.html").absolute().as_uri()) as browser:
        page = Page(browser.process.communicate()[0].decode())
    assert page.tags.count("svg") == 1
    assert page.tags.count("table") == 2
    assert not {"script", "img", "link"} & set(page.tags)
    assert {HOSTILE, f"{HOSTILE}, ?[2J?".replace("?", "\ufffd")} <= set(page.texts)
    assert {f"{HOSTILE}, shm, 2 ranks", "second, loopback tcp, 2 ranks"} <= set(page.texts)
