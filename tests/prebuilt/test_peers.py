"""Godwit's headers and libraries against those of the MPIs whose ABIs it has."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from jobs import PREFIX
from places import CACHE, DEBIAN


class Peer(NamedTuple):
    abi: str
    include: Path
    library: Path
    header: str = "mpi.h"

    @property
    def own_folder(self) -> Path:
        return PREFIX / ("lib" if self.abi == "standard" else f"lib/godwit/{self.abi}")

    @property
    def own(self) -> "Peer":
        include = (PREFIX if self.abi == "standard" else self.own_folder) / "include"
        return Peer(self.abi, include, self.own_folder / f"libgodwit-{self.abi}.so")


PEERS = {
    "mpich-standard": Peer("standard", CACHE / "mpich/include", CACHE / "mpich/lib/libmpi_abi.so.1", "mpi_abi.h"),
    "mpich": Peer("mpich", CACHE / "mpich/include", CACHE / "mpich/lib/libmpi.so.12"),
    "mvapich": Peer("mpich", CACHE / "mvapich/include", CACHE / "mvapich/lib/libmpi.so.0"),
    "debian-mpich": Peer("mpich", CACHE / "debian/usr/include/x86_64-linux-gnu/mpich", DEBIAN / "libmpich.so.12"),
    "openmpi": Peer("openmpi", CACHE / "openmpi/include", CACHE / "openmpi/lib/libmpi.so.40"),
    "debian-openmpi": Peer("openmpi", DEBIAN / "openmpi/include", DEBIAN / "libmpi.so.40"),
}
KINDS = ["Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Session", "Win"]
TYPES = [*KINDS, "Aint", "Count", "Offset", "Fint", "Status", "T_enum", "T_cvar_handle", "T_pvar_handle"]
# What describes the library and not the ABI.
VERSIONS = {"MPI_VERSION", "MPI_SUBVERSION"}
# What Godwit does not have, and docs/switching.md lists; then what the peers' headers hold for their own use.
LEFT_OUT = (
    r"P?MPI_(2COMPLEX|2DOUBLE_COMPLEX|COMBINER_\w+_INTEGER|FT|ERR_PROC_FAILED\w*|ERR_REVOKED|Session_set_info)"
    r"|P?MPIX_\w+|QMPI_\w+|MPIR_F08_\w+"
    r"|MPI_(T_\w+_INVALID|AINT_FMT_\w+|ATTR_PREDEFINED_KEY_MAX|INFO_KEY_SESSION_PSET_SIZE|CXX_COMPLEX)"
)
# Each name's value, or the symbol whose address it is.
PRINTER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
static void show(const char *name, long value)
{
    Dl_info place;
    if (dladdr((void *)value, &place) && place.dli_sname)
        printf("%s=%s\\n", name, place.dli_sname);
    else
        printf("%s=%ld\\n", name, dladdr((void *)value, &place) ? 0xadd : value);
}
#define SHOW(name) show(#name, (long)(name));
"""

pytestmark = pytest.mark.parametrize("peer", PEERS.values(), ids=PEERS)


def output(*command: str | Path, source: str = "") -> str:
    return subprocess.run(command, input=source, check=True, stdout=subprocess.PIPE, text=True).stdout


def preprocessed(peer: Peer, *options: str) -> str:
    """Without strings, and without the enumerators by which MPICH's tools number the functions."""
    text = output("cc", "-E", "-P", *options, "-I", peer.include, "-", source=f"#include <{peer.header}>")
    return re.sub(r'"[^"\n]*"|enum QMPI_Functions_enum *{[^}]*}', "", text)


def constants(peer: Peer) -> set[str]:
    """Macros, enumerators and variables."""
    macros = dict(re.findall(r"^#define (MPI_[A-Z0-9_]+) (.*)", preprocessed(peer, "-dM"), re.MULTILINE))
    words = set(re.findall(r"\bMPI_[A-Z0-9_]+\b", preprocessed(peer))) - {"MPI_SOURCE", "MPI_TAG", "MPI_ERROR"}
    return words | {name for name, value in macros.items() if value and "REMOVED_IN_MPI30" not in value}


def values(peer: Peer, expressions: list[str]) -> dict[str, str]:
    """The peer's header is used with Godwit's library, as a prebuilt program uses it."""
    body = "".join(f"SHOW({each})\n" for each in expressions)
    linking = [peer.own.library, f"-Wl,-rpath,{peer.own_folder}"]
    source = f"{PRINTER}#include <{peer.header}>\nint main(void) {{ {body} }}"
    output("cc", "-w", "-I", peer.include, "-x", "c", "-", "-x", "none", *linking, "-o", "show", source=source)
    return dict(line.split("=") for line in output("./show").splitlines())


def exports(library: Path) -> dict[str, int | None]:
    """Variables come with their size."""
    rows = (line.split() for line in output("nm", "-DS", "--defined-only", library).splitlines())
    return {row[3]: int(row[1], 16) if row[2] in "BDRV" else None for row in rows if len(row) == 4}


def test_constants_are_equal(peer: Peer) -> None:
    shared = sorted((constants(peer) & constants(peer.own)) - VERSIONS)
    assert len(shared) > 280
    theirs, ours = values(peer, shared), values(peer.own, shared)
    # A peer may be built without some datatype. Open MPI has MPI-1's callbacks under two names.
    shared = [name for name in shared if theirs[name] != theirs["MPI_DATATYPE_NULL"] or name == "MPI_DATATYPE_NULL"]
    differing = [name for name in shared if theirs[name].replace("_COMM_", "_") != ours[name].replace("_COMM_", "_")]
    assert {name: (theirs[name], ours[name]) for name in differing} == {}


def test_no_constant_is_missing(peer: Peer) -> None:
    assert {name for name in constants(peer) - constants(peer.own) if not re.fullmatch(LEFT_OUT, name)} == set()


def test_sizes_and_offsets_are_equal(peer: Peer) -> None:
    declared = preprocessed(peer)
    expressions = [f"sizeof(MPI_{name})" for name in TYPES if f"MPI_{name}" in declared]
    expressions += [f"offsetof(MPI_Status, MPI_{field})" for field in ("SOURCE", "TAG", "ERROR")]
    assert values(peer, expressions) == values(peer.own, expressions)


def test_whatever_the_header_names_is_exported_alike(peer: Peer) -> None:
    theirs, ours = exports(peer.library), exports(peer.own.library)
    named = {
        name for name in re.findall(r"\w+", preprocessed(peer)) if name in theirs and not re.fullmatch(LEFT_OUT, name)
    }
    assert len(named) > 800
    assert sorted(named - ours.keys()) == []
    assert {name: ours[name] for name in named} == {name: theirs[name] for name in named}


def test_handles_have_their_numbers_in_fortran(peer: Peer) -> None:
    numbers = {}
    for path in peer.include.glob("mpif*.h"):
        numbers |= dict(re.findall(r"(?i)parameter *\((MPI_\w+)=(-?\d+)\)", path.read_text()))
    kinds = dict(re.findall(r"#define (MPI_\w+) \(\(MPI_(\w+)\)", preprocessed(peer.own, "-dM")))
    calls = {f"MPI_{kinds[name].replace('Datat', 'T')}_c2f({name})": name for name in kinds if kinds[name] in KINDS}
    ours = {calls[call]: number for call, number in values(peer.own, list(calls)).items()}
    if peer.abi == "standard":  # which gives a handle the same number in both languages
        numbers = values(peer, sorted(ours.keys() - {"MPI_LB", "MPI_UB"}))
    shared = [name for name in ours if name in numbers and ours[name] != numbers[name]]
    assert len(ours.keys() & numbers.keys()) > 80
    assert {name: (numbers[name], ours[name]) for name in shared} == {}


def fortran_numbers(include: Path) -> dict[str, int]:
    text = "".join(path.read_text() for path in include.glob("mpif*.h"))
    found = re.findall(r"(?i)parameter *(?:\(|:: )(MPI_\w+) ?= ?(-?\d+)(-1)?(?:\)|\n|\*MPI_\w+_SIGN_)", text)
    return {name: int(number) - bool(less) for name, number, less in found}


def test_mpif_h_has_the_same_numbers(peer: Peer) -> None:
    if peer.abi == "standard":
        pytest.skip("MPICH has no mpif.h for the standard ABI")
    theirs, ours = fortran_numbers(peer.include), fortran_numbers(peer.own.include)
    shared = [name for name in theirs.keys() & ours.keys() - VERSIONS if not re.fullmatch(LEFT_OUT, name)]
    assert len(shared) > 230
    differing = [name for name in shared if theirs[name] not in (ours[name], theirs["MPI_DATATYPE_NULL"])]
    assert {name: (theirs[name], ours[name]) for name in differing} == {}


def test_godwit_answers_for_each_library(peer: Peer) -> None:
    family = {"standard": "libmpi_abi.so", "mpich": r"libmpi(ch)?(cxx|fort)?\.so", "openmpi": r"libmpi(\.so|_[cmu])"}
    files = [path for path in peer.library.parent.iterdir() if re.match(family[peer.abi], path.name) and path.exists()]
    sonames = {re.findall(r"soname: \[(.*)\]", output("readelf", "--dynamic", path))[0] for path in files}
    sonames -= {"libmpi.so.40"} if peer.abi == "mpich" else set()  # Debian's two share a folder
    assert peer.library.name in sonames
    folder = PREFIX / ("lib" if peer.abi == "standard" else f"lib/godwit/{peer.abi}")
    for name in sonames:
        listing = output(
            PREFIX / "bin/mpiexec", "-n", "1", "env", f"LD_PRELOAD={name}", "LD_TRACE_LOADED_OBJECTS=1", "true"
        )
        assert f"{folder}/libmpi" in listing, name
