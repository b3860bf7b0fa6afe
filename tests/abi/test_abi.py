"""What one ABI's library exports, what its mpi.h declares, and how it ends a program after a fatal error."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ABI = os.environ["ABI"]
PREFIX = Path(os.environ["PREFIX"])
FOLDER = PREFIX / ("lib" if ABI == "standard" else f"lib/godwit/{ABI}")
LIBRARY = FOLDER / f"libgodwit-{ABI}.so"
HEADER = (PREFIX if ABI == "standard" else FOLDER) / "include/mpi.h"
STANDARD = set(Path(__file__).with_name("mpi-5.0-functions.txt").read_text().split())
DECLARED = set(re.findall(r"^(?!typedef)\w+ (P?MPI_\w+)\(", HEADER.read_text(), re.MULTILINE))
# PETSc and mpi4py tell the ABIs apart by such names, so none may appear in another ABI.
OWN_NAMES = {
    "standard": "",
    "mpich": r"MPI_UNWEIGHTED|MPI_WEIGHTS_EMPTY|MPI_T_PVAR_ALL_HANDLES|MPIR_Dup_fn|MPIX_\w+",
    "openmpi": r"ompi_\w+|OMPI_C_MPI_\w+_FN|_ZN3MPI\w+|MPIX_\w+",
}
FORTRAN_NAMES = {f"MPI_{form}_{name}_IGNORE" for form in ("F", "F08") for name in ("STATUS", "STATUSES")}
FORTRAN_NAMES |= {"godwit_announce", "godwit_comm_shape", "godwit_basic_type", "godwit_refuse"}
FORTRAN_NAMES |= {f"godwit_section_{verb}" for verb in ("measure", "lay", "stage", "unstage")}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def exported() -> dict[str, str]:
    """Each name with its address, less the markers that AddressSanitizer adds beside variables."""
    rows = (line.split() for line in output("nm", "-D", "--defined-only", LIBRARY).splitlines())
    return {name: address for address, _, name in rows if not name.startswith("__odr_asan")}


def run(mistake: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["FATAL"], mistake], check=False, capture_output=True, text=True, timeout=60)


def test_header_declares_the_whole_standard() -> None:
    assert len(STANDARD) == 664
    assert not (STANDARD | {f"P{name}" for name in STANDARD}) - DECLARED


@pytest.mark.parametrize("dialect", ["c89", "c17", "c++98", "c++20"])
def test_header_is_clean(dialect: str) -> None:
    flags = ["-x", "c++" if "+" in dialect else "c", f"-std={dialect}", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    assert output(os.environ["CC"], *flags, "-fsyntax-only", HEADER) == ""


def test_library_exports_the_whole_standard() -> None:
    assert not STANDARD - exported().keys()


def test_only_mpi_names_are_exported() -> None:
    others = exported().keys() - DECLARED - FORTRAN_NAMES
    assert {name for name in others if not re.fullmatch(OWN_NAMES[ABI], name)} == set()


def test_each_function_has_its_profiling_twin() -> None:
    addresses = exported()
    functions = {name.removeprefix("P") for name in addresses.keys() & DECLARED}
    assert "MPI_Init" in functions
    assert not {name for name in functions if addresses.get(name) != addresses.get(f"P{name}")}


def test_library_calls_none_of_its_entry_points() -> None:
    assert not set(output("readelf", "--wide", "--relocs", LIBRARY).split()) & DECLARED


def test_library_has_the_name_that_programs_ask_for() -> None:
    soname = {"standard": "libmpi_abi.so.1", "mpich": "libmpi.so.12", "openmpi": "libmpi.so.40"}[ABI]
    assert f"soname: [{soname}]" in output("readelf", "--dynamic", LIBRARY)


def test_profiling_library_sees_only_the_programs_calls() -> None:
    result = run("none")
    assert (result.returncode, result.stdout, result.stderr) == (0, "intercepted\n", "")


def test_abort_gives_its_code_and_keeps_buffered_output() -> None:
    result = run("abort")
    assert (result.returncode, result.stdout) == (42, "intercepted\n")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("early", "godwit: MPI_Comm_rank: MPI is not initialized. Call MPI_Init first."),
        ("early_argument", "godwit: MPI_Initialized: the argument flag is NULL"),
        ("level", "MPI_Init_thread: 77 is no thread level"),
        ("twice", "MPI_Init: MPI can be initialized only once"),
        ("raise", "MPI_Comm_call_errhandler: the program raised .*MPI_ERR_TAG.* on MPI_COMM_WORLD"),
        ("pointer", r"godwit: rank 0 on \S+: MPI_Comm_size: the argument size is NULL"),
        ("null", "MPI_Comm_size: the communicator is MPI_COMM_NULL"),
        ("late", "MPI_Comm_size: MPI has been finalized"),
        ("again", "MPI_Init: MPI can be initialized only once"),
    ],
)
def test_fatal_error_names_the_call_and_the_cause(mistake: str, message: str) -> None:
    result = run(mistake)
    assert result.returncode == 1
    assert re.search(message, result.stderr)
