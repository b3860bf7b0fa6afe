"""mpicc, mpicxx and godwit-info, from a prefix that has been moved to a path with a space."""

import os
import shlex
import shutil
from pathlib import Path

import pytest
from jobs import PREFIX, SOURCE, run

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
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(User C CXX)
find_package(MPI REQUIRED)
add_executable(in_c hello.c)
target_link_libraries(in_c MPI::MPI_C)
add_executable(in_cxx hello.cc)
target_link_libraries(in_cxx MPI::MPI_CXX)
"""
SANITIZERS = [word for word in run(PREFIX / "bin/mpicc", "-show").output.split() if word.startswith("-fsanitize")]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    moved = tmp_path_factory.mktemp("prefix") / "my godwit"
    for folder in ("bin", "include", "lib"):
        shutil.copytree(PREFIX / folder, moved / folder, symlinks=True)
    return moved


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
    assert shlex.split(shown) == ["cc", f"-I{prefix}/include", *SANITIZERS, flag, "hello.c"]


@pytest.mark.parametrize("flags", ["-MD", "-Xlinker -E"])
def test_flags_that_only_look_like_compiling(prefix: Path, flags: str) -> None:
    assert "-lmpi_abi" in run(prefix / "bin/mpicc", "-show", *flags.split(), "hello.c").output


def test_questions_go_to_the_compiler(prefix: Path) -> None:
    assert run(prefix / "bin/mpicc", "-v").status == 0


@pytest.mark.parametrize(("wrapper", "setting"), [("mpicc", "GODWIT_CC"), ("mpicxx", "GODWIT_CXX")])
def test_another_compiler(prefix: Path, wrapper: str, setting: str) -> None:
    assert run(prefix / "bin" / wrapper, "-c", env={setting: "echo mine"}).output.startswith("mine -I")
    missing = run(prefix / "bin" / wrapper, "hello.c", env={setting: "no-such-compiler"})
    assert missing.status == 127
    assert setting in missing.errors


def test_cmake_finds_godwit(prefix: Path) -> None:
    Path("CMakeLists.txt").write_text(PROJECT)
    flags = " ".join(SANITIZERS)
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "CFLAGS": flags, "CXXFLAGS": flags}
    for step in (run("cmake", "-B", "out", env=env), run("cmake", "--build", "out")):
        assert step.status == 0, step
    assert f"MPIEXEC_EXECUTABLE:FILEPATH={prefix}/bin/mpiexec" in Path("out/CMakeCache.txt").read_text()
    check_runs(prefix, "out/in_c")
    check_runs(prefix, "out/in_cxx")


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
