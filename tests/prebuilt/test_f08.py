"""Programs that use another MPI's mpi_f08."""

import re
from pathlib import Path

import pytest
from jobs import PREFIX, run
from places import CACHE, DEBIAN, HERE, run_on_godwit
from test_wrappers import MPIS, build, uninstall

OWN = {
    "mpich": PREFIX / "lib/godwit/mpich/libmpifort.so.12",
    "openmpi": PREFIX / "lib/godwit/openmpi/libmpi_mpifh.so.40",
}
LIBRARIES = {
    "mpich": CACHE / "mpich/lib/libmpifort.so.12",
    "mvapich": CACHE / "mvapich/lib/libmpifort.so.0",
    "debian-mpich": DEBIAN / "libmpichfort.so.12",
    "openmpi": CACHE / "openmpi/lib/libmpi_usempif08.so.40",
    "debian-openmpi": DEBIAN / "libmpi_usempif08.so.40",
}
# Extensions, what only the library itself calls, and names that no standard has.
LEFT_OUT = (
    r"(?i).*(mpix|stream|_cdesc|_glue_|MPIR_F08_get|_delete_error_|ineighbor_alltoallv_init).*"
    r"|p?ompi_buffer_\w+|P?MPI_Status_\w+2(f08|c)"
)


def exports(library: Path) -> dict[str, bytes | None]:
    """Gives the first word of each variable, and nothing for a function."""
    segments = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "--wide", "--segments", library).output)
    contents, found = library.read_bytes(), {}
    for address, kind, name in map(str.split, run("nm", "-D", "--defined-only", library).lines):
        found[name] = bytes(4) if kind in "BDR" else None
        for offset, start, length in ([int(number, 16) for number in segment] for segment in segments):
            if kind in "DR" and 0 <= (place := int(address, 16) - start) < length:
                found[name] = contents[offset + place :][:4]
    return found


@pytest.mark.parametrize("mpi", MPIS)
def test_a_program_runs_with_and_without_its_mpi(mpi: str) -> None:
    build(mpi, "mpifort", str(HERE / "modern.f90"))
    assert run_on_godwit(["./ring"], 4, 1) == "Godwit is right\n"
    uninstall(mpi)
    assert run_on_godwit(["./ring"], 4, 2) == "Godwit is right\n"


@pytest.mark.parametrize("mpi", MPIS)
def test_the_modules_names_and_values_are_equal(mpi: str) -> None:
    ours = exports(OWN["openmpi" if "openmpi" in mpi else "mpich"])
    theirs = exports(LIBRARIES[mpi])
    theirs = {name: word for name, word in theirs.items() if re.search("(?i)f08|_MOD_", name)}
    theirs = {name: word for name, word in theirs.items() if not re.fullmatch(LEFT_OUT, name)}
    assert len(theirs) > 800
    assert sorted(theirs.keys() - ours.keys()) == []
    # A peer may be built without some datatype, and Godwit lacks the pairs of complex numbers. Nothing reads the
    # hash of C_PTR, on which the peers differ.
    null = next(word for name, word in theirs.items() if name.endswith("mpi_datatype_null"))
    differing = {name for name, word in theirs.items() if word not in (ours[name], null)}
    assert {
        name: (theirs[name], ours[name])
        for name in differing
        if not re.search("_2(double_)?complex|iso_c_binding", name)
    } == {}
