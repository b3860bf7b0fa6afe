"""mpicc, mpicxx and godwit-info, from a prefix that was installed and then moved to a path with a space."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from jobs import PREFIX, SOURCE, run
from sanitizers import SANITIZERS

PROGRAM = """
#include <mpi.h>
#include <stdio.h>
int main(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int size, length;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_library_version(version, &length);
    printf("%.6s %d\\n", version, size);
    return MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("prefix")
    succeed("cmake", "--install", PREFIX, "--prefix", "/opt/godwit", DESTDIR=str(folder))
    return (folder / "opt/godwit").rename(folder / "my godwit")


@pytest.fixture(autouse=True)
def sources(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for name in ("hello.c", "hello.cc"):
        Path(name).write_text(PROGRAM)


def check_runs(prefix: Path, *program: str) -> None:
    assert run(prefix / "bin/mpiexec", "-n", 2, *program) == (0, "Godwit 2\n" * 2, "")


@pytest.mark.parametrize(("wrapper", "source"), [("mpicc", "hello.c"), ("mpicxx", "hello.cc")])
def test_compile_then_link(prefix: Path, wrapper: str, source: str) -> None:
    assert run(prefix / "bin" / wrapper, "-Wall", "-Werror", "-c", source) == (0, "", "")
    assert run(prefix / "bin" / wrapper, "hello.o", "-o", "hello") == (0, "", "")
    assert f"{prefix}/lib/libmpi_abi.so.1" in run("ldd", "hello").output
    check_runs(prefix, "./hello")


def test_show_prints_a_command_that_a_shell_can_run(prefix: Path) -> None:
    name = 'odd "$name`\\'
    shown = run(prefix / "bin/mpicc", "hello.c", "-show", "-o", name).output
    assert not Path(name).exists()
    assert run("sh", "-c", shown).status == 0
    check_runs(prefix, f"./{name}")


@pytest.mark.parametrize("flag", ["-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"])
def test_no_link_flags_without_linking(prefix: Path, flag: str) -> None:
    shown = run(prefix / "bin/mpicc", "-show", flag, "hello.c").output
    assert shlex.split(shown) == ["cc", *SANITIZERS, flag, "hello.c", f"-I{prefix}/include"]


@pytest.mark.parametrize("flags", ["-MD", "-Xlinker -E"])
def test_flags_that_only_look_like_compiling(prefix: Path, flags: str) -> None:
    assert "-lmpi_abi" in run(prefix / "bin/mpicc", "-show", *flags.split(), "hello.c").output


def test_questions_go_to_the_compiler(prefix: Path) -> None:
    assert run(prefix / "bin/mpicc", "-v").status == 0


@pytest.mark.parametrize(("wrapper", "setting"), [("mpicc", "GODWIT_CC"), ("mpicxx", "GODWIT_CXX")])
def test_another_compiler(prefix: Path, wrapper: str, setting: str) -> None:
    assert run(prefix / "bin" / wrapper, "-c", env={setting: "echo mine"}).output.startswith("mine -")
    missing = run(prefix / "bin" / wrapper, "hello.c", env={setting: "no-such-compiler"})
    assert missing.status == 127
    assert setting in missing.errors


def shown(wrapper: str, *words: str, **env: str) -> list[str]:
    return [word for word in shlex.split(succeed(PREFIX / "bin" / wrapper, *words, **env)) if word not in SANITIZERS]


def test_the_users_folders_come_first() -> None:
    words = shown("mpicc", "-show", "hello.c", "-Imine", "-Lmine")
    assert [word for word in words if word[1] in "IL"] == ["-Imine", "-Lmine", f"-I{PREFIX}/include", f"-L{PREFIX}/lib"]


@pytest.mark.parametrize(
    ("wrapper", "option", "variables"),
    [
        ("mpicc", "-cc=", "GODWIT_CC OMPI_CC MPICH_CC I_MPI_CC"),
        ("mpiCC", "-cxx=", "GODWIT_CXX OMPI_CXX MPICH_CXX I_MPI_CXX"),
        ("mpif90", "-f90=", "GODWIT_FC OMPI_FC MPICH_FC MPICH_F90 I_MPI_F90 I_MPI_FC"),
        ("mpif77", "-fc=", "GODWIT_FC OMPI_F77 MPICH_F77 I_MPI_F77 OMPI_FC"),
    ],
)
def test_other_mpis_ways_to_name_the_compiler(wrapper: str, option: str, variables: str) -> None:
    env = {name: f"ccache {name}" for name in variables.split()}
    assert shown(wrapper, "-show", f"{option}my cc", "-c", **env)[:3] == ["my", "cc", "-c"]
    for name in variables.split():
        assert shown(wrapper, "--showme:command", **env) == ["ccache", name]
        env[name] = ""
    assert "is blank" in run(PREFIX / "bin" / wrapper, option).errors


def test_each_name_has_its_usual_compiler() -> None:
    names = {"mpigcc": "gcc", "mpigxx": "g++", "mpic++": "c++", "mpifc": "gfortran", "mpif90": "gfortran"}
    assert {name: shown(name, "-showme:command", MPICH_F77="old")[0] for name in names} == names


def test_the_compiler_may_be_the_wrapper() -> None:
    succeed(PREFIX / "bin/mpicc", "-c", "hello.c", **dict.fromkeys(("OMPI_CC", "MPICH_CC"), f"{PREFIX}/bin/mpicc"))


def test_other_mpis_questions() -> None:
    compiling, linking = shown("mpicc", "-show-compile-info"), shown("mpicc", "-show-link-info")
    assert (compiling, linking[0], linking[-1]) == ([f"-I{PREFIX}/include"], f"-L{PREFIX}/lib", "-lmpi_abi")
    for joint in "-_":
        assert shown("mpicc", f"-compile{joint}info", "-mt_mpi", "a.c") == ["cc", "a.c", *compiling]
        assert shown("mpicc", f"-link{joint}info") == ["cc", *compiling, *linking]
    assert shown("mpicc", "--showme:incdirs") == [f"{PREFIX}/include"]
    assert shown("mpicc", "--showme:libdirs") == [f"{PREFIX}/lib"]
    assert shown("mpifort", "--showme:libs") == ["godwit-fortran", "mpi_abi"]
    assert shown("mpicxx", "--showme:compile", OMPI_CXXFLAGS="-O1 -g", OMPI_CFLAGS="-O2") == [*compiling, "-O1", "-g"]


@pytest.mark.parametrize(
    ("abi", "needs", "status"),
    [("mpich", "libmpich.so.12", "MPI_Status"), ("openmpi", "libmpi_cxx.so.40", "ompi_status_public_t")],
)
def test_building_against_another_mpis_library(prefix: Path, abi: str, needs: str, status: str) -> None:
    """The library was linked with an MPI that is still there, under another of its names, and has C++ symbols."""
    offset = "long" if abi == "mpich" else "long long"
    Path("other.c").write_text("int MPI_Initialized(int *flag) { return 1; }")
    Path("theirs.cc").write_text(
        f'extern "C" int MPI_Initialized(int *); struct {status};\n'
        f"int theirs({status} *, {offset}) {{ int flag; return MPI_Initialized(&flag) || !flag; }}"
    )
    succeed("cc", "-shared", "-fPIC", "other.c", f"-Wl,-soname,{needs}", "-o", needs)
    Path("libmpi.so").symlink_to(needs)
    succeed("c++", "-shared", "-fPIC", "theirs.cc", needs, "-o", "libtheirs.so")
    source = PROGRAM.replace("return", "int theirs(MPI_Status *, MPI_Offset); return theirs(0, 0) ||")
    Path("hello.cc").write_text(source)
    succeed(
        prefix / "bin/mpicxx", "--abi", abi, "hello.cc", "-L.", f"-Wl,-rpath,{Path.cwd()}", "-ltheirs", "-o", "hello"
    )
    assert succeed("./hello", LD_LIBRARY_PATH=".") == "Godwit 1\n"
    check_runs(prefix, "./hello")


@pytest.mark.parametrize("words", [["--abi"], ["--abi=lam"]])
def test_an_unknown_abi_is_refused(words: list[str]) -> None:
    result = run(PREFIX / "bin/mpicc", "hello.c", *words)
    assert result.status == 1
    assert "Give --abi one of: mpich, openmpi, standard." in result.errors


def succeed(*command: object, **env: str) -> str:
    result = run(*command, env=env)
    assert result.status == 0, result
    return result.output


def check_project(prefix: Path, steps: str, programs: str = "in_c in_cxx in_fortran", **env: str) -> None:
    """Builds a project that asks for MPI in the usual way of its build system, with Godwit on the PATH."""
    shutil.copytree(SOURCE / "tests/commands/projects", ".", dirs_exist_ok=True)
    flags = dict.fromkeys(("CFLAGS", "CXXFLAGS", "FFLAGS", "LDFLAGS"), " ".join(SANITIZERS))
    succeed("sh", "-c", steps, **{"PATH": f"{prefix}/bin:{os.environ['PATH']}"} | flags | env)
    for program in programs.split():
        check_runs(prefix, f"out/{program}")


def test_cmake_finds_godwit(prefix: Path) -> None:
    check_project(prefix, "cmake -B out && cmake --build out", "in_c in_cxx in_fortran named_c named_fortran")
    assert f"MPIEXEC_EXECUTABLE:FILEPATH={prefix}/bin/mpiexec" in Path("out/CMakeCache.txt").read_text()


@pytest.mark.parametrize("folder", ["nowhere", "lib/pkgconfig"], ids=["wrappers", "pkg-config"])
def test_meson_finds_godwit(prefix: Path, folder: str) -> None:
    check_project(prefix, "meson setup out && ninja -C out", PKG_CONFIG_LIBDIR=f"{prefix}/{folder}")


def test_autoconf_finds_godwit(prefix: Path) -> None:
    check_project(prefix, "aclocal && autoconf && ./configure && mkdir out && mv in_* out")


@pytest.mark.parametrize(
    "flags", ["pkg-config --cflags --libs godwit", "mpicc -showme:compile; mpicc --showme:link"], ids=["pc", "showme"]
)
def test_flags_from_a_linked_module_file(prefix: Path, flags: str) -> None:
    Path("modules/godwit").mkdir(parents=True)
    Path("modules/godwit/mine").symlink_to(*(prefix / "share/modulefiles/godwit").iterdir())
    load = ". /usr/share/modules/init/bash && module use modules && module load godwit/mine"
    succeed("bash", "-c", f"{load} && eval cc {' '.join(SANITIZERS)} hello.c $({flags}) -o hello")
    check_runs(prefix, "./hello")


def test_every_command_has_a_manual_page(prefix: Path) -> None:
    for command in (prefix / "bin").iterdir():
        page = (prefix / f"share/man/man1/{command.name}.1").read_text()
        assert all(part in page for part in (".SH SYNOPSIS", ".SH DESCRIPTION", '.SH "SEE ALSO"')), command


def test_no_file_looks_for_libraries_in_the_build_folder(prefix: Path) -> None:
    binaries = [file for file in prefix.rglob("*") if file.is_file() and file.read_bytes().startswith(b"\x7fELF")]
    assert str(PREFIX.resolve()) not in succeed("readelf", "--dynamic", *binaries)
    assert all(link.resolve(strict=True).is_relative_to(prefix) for link in prefix.rglob("*"))
    assert "Latency" in succeed(prefix / "bin/godwit-bench", "latency", "--rounds", 1, "--sizes", 8, "-n", 2)


def test_info_shows_current_values_and_mistakes(prefix: Path) -> None:
    result = run(prefix / "bin/godwit-info", env={"GODWIT_PROGRESS": "manual", "GODWIT_PROGRES": "x"})
    assert result.status == 0
    assert {"GODWIT_PROGRESS=manual", "GODWIT_TRANSPORT=auto", "    Default: independent"} <= set(result.lines)
    assert "The nearest is GODWIT_PROGRESS" in result.errors
    assert run(prefix / "bin/godwit-info", env={"GODWIT_PROGRESS": "fast"}).status == 1


def test_the_settings_page_is_current(prefix: Path) -> None:
    page = (SOURCE / "docs/settings.md").read_text().splitlines()
    assert [line for line in page if line.startswith("|")] == run(
        prefix / "bin/godwit-info", "--markdown"
    ).output.splitlines()
