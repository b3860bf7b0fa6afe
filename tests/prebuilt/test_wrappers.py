"""Programs that other MPIs' compiler wrappers build, and the standard ABI in both directions."""

import shutil
from pathlib import Path

import pytest
from jobs import PREFIX, Word, run
from places import CACHE, DEBIAN, HERE, run_on_godwit

SOURCES = {"mpicc": "ring.c", "mpicxx": "ring.cc", "mpifort": "ring.f90"}
MPIS = ["mpich", "mvapich", "openmpi", "debian-mpich", "debian-openmpi"]
COMPILERS = {"CC": "gcc", "CXX": "g++", "FC": "gfortran"}
SYSTEMS = {f"{mpi}_{name}": compiler for mpi in ("MPICH", "OMPI") for name, compiler in COMPILERS.items()}


def wrapper_of(mpi: str, name: str) -> tuple[list[Word], dict[str, str]]:
    """Debian's wrappers are only unpacked, and are told where."""
    if mpi == "debian-mpich":
        include = CACHE / "debian/usr/include/x86_64-linux-gnu/mpich"
        return [CACHE / f"debian/usr/bin/{name.replace('fort', 'f90')}.mpich", f"-I{include}", f"-L{DEBIAN}"], {}
    if mpi == "debian-openmpi":
        folders = [f"-I{DEBIAN}/openmpi/include", f"-I{DEBIAN}/fortran/gfortran-mod-15/openmpi", f"-L{DEBIAN}"]
        unpacked = {"OPAL_PREFIX": str(CACHE / "debian/usr"), "LD_LIBRARY_PATH": str(DEBIAN)}
        return [CACHE / f"debian/usr/bin/{name}.openmpi", *folders, f"-L{DEBIAN}/openmpi/lib"], unpacked
    # MPICH's module is too new for Debian's gfortran.
    return [CACHE / mpi / "bin" / name], {"MPICH_FC": str(CACHE / "gfortran/bin/gfortran")} if mpi == "mpich" else {}


def build(mpi: str, name: str, source: str) -> None:
    """It finds its MPI through DT_RPATH, and needs every library that the wrapper names."""
    command, settings = wrapper_of(mpi, name)
    libraries = DEBIAN if mpi.startswith("debian") else CACHE / mpi / "lib"
    linking = f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{libraries}"
    result = run(*command, source, linking, "-o", "ring", env=SYSTEMS | settings)
    assert result.status == 0, result.errors


def uninstall(mpi: str) -> None:
    """Spoils the program's paths to its MPI, which to the loader is the same as removing that."""
    path = bytes(CACHE / mpi.partition("-")[0])
    Path("ring").write_bytes(Path("ring").read_bytes().replace(path, path[:-1] + b"?"))
    assert "libmpi" in next(line for line in run("ldd", "ring").lines if "not found" in line)


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("mpi", MPIS)
def test_a_wrappers_program_runs_with_and_without_its_mpi(mpi: str, name: str) -> None:
    shutil.copy(HERE / SOURCES[name].replace(".cc", ".c"), SOURCES[name])
    build(mpi, name, SOURCES[name])
    assert run_on_godwit(["./ring"], 4, 1) == "Godwit is right\n"
    uninstall(mpi)
    assert run_on_godwit(["./ring"], 4, 2) == "Godwit is right\n"


def test_mpichs_program_for_the_standard_abi_runs_on_godwit() -> None:
    build("mpich", "mpicc_abi", str(HERE / "ring.c"))
    assert "libmpi_abi.so.1" in run("readelf", "--dynamic", "ring").output
    assert run_on_godwit(["./ring"], 4, 2) == "Godwit is right\n"


def test_godwits_program_runs_on_mpich() -> None:
    assert run(PREFIX / "bin/mpicc", HERE / "ring.c", "-o", "ring").status == 0
    isolated = ("unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec timeout 50 "$@"', "sh")
    result = run(
        *isolated, CACHE / "mpich/bin/mpiexec", "-n", 2, "./ring", env={"LD_LIBRARY_PATH": f"{CACHE}/mpich/lib"}
    )
    assert (result.status, result.output) == (0, "MPICH  is right\n")


@pytest.mark.parametrize("mpi", ["mpich", "debian-mpich", "debian-openmpi"])
def test_the_cxx_bindings_are_refused_with_a_remedy(mpi: str) -> None:
    Path("old.cc").write_text("#include <mpi.h>\nint main() { MPI::Init(); return MPI::COMM_WORLD.Get_rank(); }")
    build(mpi, "mpicxx", "old.cc")
    result = run(PREFIX / "bin/mpiexec", "--timeout", 20, "-n", 2, "./ring")
    assert result.status in (1, 127)
    assert "uses the C++ bindings of libmpi" in result.errors
