"""Programs that were built for another MPI, played by a library of that soname whose every call fails."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from jobs import BOOT_PROBE, PREFIX, Word, run
from sanitizers import SANITIZERS, plain_only

LIBRARIES = {
    "libmpi_abi.so.1": "standard",
    "libmpi.so.12": "MPICH",
    "libmpich.so.12": "MPICH",
    "libmpi.so.0": "MPICH",
    "libmpi.so.40": "Open MPI",
}
OTHER = """
int MPI_Init(void *count, void *words) { return 1; }
int PMPI_Init(void *count, void *words) { return 1; }
int MPI_Finalize(void) { return 1; }
int MPI_Get_library_version(char *text, int *length) { return 1; }
"""
WORK = """
#include <stdio.h>
#include <stdlib.h>
int MPI_Init(void *, void *), MPI_Finalize(void), MPI_Get_library_version(char *, int *);
int work(const char *command)
{
    char text[8192];
    int length;
    if (MPI_Init(0, 0) || MPI_Get_library_version(text, &length))
        return 9;
    puts(text);
    fflush(stdout);
    return (command && system(command)) || MPI_Finalize();
}
"""
MAIN = "int work(const char *); int main(int count, char **words) { return work(words[1]); }"
LOADER = """
#include <dlfcn.h>
int main(int count, char **words) { return ((int (*)(char *))dlsym(dlopen(words[1], RTLD_NOW), "work"))(0); }
"""
# Opens and closes each library in turn, as a program does that probes for an MPI.
PROBER = """
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **words)
{
    for (char text[8192]; *++words; puts(text)) {
        void *library = dlopen(*words, RTLD_NOW);
        int (*version)(char *, int *) = library ? dlsym(library, "MPI_Get_library_version") : NULL;
        if (!version || version(text, &count))
            sprintf(text, library ? "other" : "absent");
        if (library)
            dlclose(library);
    }
}
"""
# What an MPI that nothing can replace has in it. It runs until it is ended.
STUBBORN = '#include <unistd.h>\nconst char mark[] = "%s";\nint work(void) { return pause(); }\n'
PMI_CLIENT = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words)
{
    int fd = atoi(getenv("PMI_FD"));
    char reply[99];
    dprintf(fd, "cmd=init pmi_version=1 pmi_subversion=1\\n");
    read(fd, reply, sizeof reply);
    dprintf(fd, "cmd=finalize\\n");
    return read(fd, reply, sizeof reply) < 0;
}
"""
PROFILER = """
#include <stdio.h>
int PMPI_Init(void *, void *);
int MPI_Init(void *count, void *words) { puts("profiled"); return PMPI_Init(count, words); }
"""


def prefix_copy(moved: Path) -> Path:
    for folder in ("bin", "lib"):
        shutil.copytree(PREFIX / folder, moved / folder, symlinks=True)
    return moved


@pytest.fixture(scope="module")
def spaced(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return prefix_copy(tmp_path_factory.mktemp("prefix") / "Ann's godwit")


@pytest.fixture(params=["plain", "spaced"])
def prefix(request: pytest.FixtureRequest) -> Path:
    return PREFIX if request.param == "plain" else request.getfixturevalue("spaced")


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    # These programs preload libraries ahead of the sanitizer's, and unload Godwit with its predefined objects.
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0")


def build(name: str, source: str, *needs: str) -> str:
    """A program or library that finds what it needs by DT_RPATH."""
    Path("source.c").write_text(source)
    kind = ["-shared", "-fPIC", f"-Wl,-soname,{name}"] if name.startswith("lib") else SANITIZERS
    linking = f"-Wl,--no-as-needed,--disable-new-dtags,-rpath,{Path.cwd()}"
    result = run("cc", *kind, "source.c", linking, *needs, "-o", name)
    assert result.status == 0, result
    return name


def program_for(library: str, name: str = "program") -> str:
    return "./" + build(name, WORK + MAIN, build(library, OTHER))


def launch(*words: Word, prefix: Path = PREFIX, **options: object) -> tuple[int, list[str], str]:
    """Of Godwit's version, only the ABI's name is kept."""
    result = run(prefix / "bin/mpiexec", *words, **options)
    lines = [line.split(", ")[1].removesuffix(" ABI)") if line.startswith("Godwit") else line for line in result.lines]
    return result.status, lines, result.errors


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_abi_is_found_whether_or_not_that_mpi_is_installed(prefix: Path, library: str) -> None:
    program = program_for(library)
    assert launch("-n", 2, "--abi", "none", program, prefix=prefix)[0] == 9
    assert launch("-n", 2, program, prefix=prefix) == (0, [LIBRARIES[library]] * 2, "")
    Path(library).unlink()
    assert launch("-n", 2, program, prefix=prefix) == (0, [LIBRARIES[library]] * 2, "")


def test_an_indirect_library_tells_on_a_remote_host(prefix: Path) -> None:
    build("program", MAIN, build("libwork.so", WORK, build("libmpi.so.40", OTHER)))
    far = ("--launcher-exec", Path(__file__).with_name("login"), "--host", "233.252.0.1")
    result = launch(*far, "./program", prefix=prefix, env={"TEST_LOG": f"{Path.cwd()}/log"})
    assert result[:2] == (0, ["Open MPI"])
    assert Path("log").read_text().startswith("root 233.252.0.1 ")


def test_the_program_is_found_as_it_is_run() -> None:
    program_for("libmpi.so.12")
    Path("bin").mkdir()
    Path("bin/linked").symlink_to("../program")
    assert launch("-n", 1, "program") == (0, ["MPICH"], "")
    assert launch("-n", 1, "-wdir", "bin", "./linked") == (0, ["MPICH"], "")
    assert launch("-n", 1, "-x", f"PATH=/absent:{Path.cwd()}/bin", "linked") == (0, ["MPICH"], "")


def test_a_library_in_the_working_folder_tells() -> None:
    build("libmpi.so.12", OTHER)
    Path("plain.c").write_text(WORK + MAIN)
    assert run("cc", *SANITIZERS, "plain.c", "libmpi.so.12", "-o", "plain").status == 0
    assert launch("-n", 1, "./plain", env={"LD_LIBRARY_PATH": "/mine:"}) == (0, ["MPICH"], "")


def test_programs_of_one_job_may_differ_in_their_abi() -> None:
    first, second = program_for("libmpi.so.12", "first"), program_for("libmpi.so.40", "second")
    assert launch("-n", 1, first, ":", "-n", 1, second) == (0, ["MPICH", "Open MPI"], "")


def test_looking_at_a_program_does_not_run_it() -> None:
    Path("static.c").write_text('#include <stdio.h>\nint main(void) { return fputs("ran\\n", fopen("log", "a")) < 0; }')
    assert run("cc", "-static", "static.c", "-o", "static").status == 0
    assert launch("-n", 1, "./static") == (0, [], "")
    assert Path("log").read_text() == "ran\n"


def test_scripts_and_interpreters_need_no_flag(prefix: Path) -> None:
    program = program_for("libmpich.so.12")
    build("libplugin.so", WORK, "libmpich.so.12")
    for command in (("sh", "-c", f"env nice sh -c {program}"), ("./" + build("interpreter", LOADER), "libplugin.so")):
        assert launch("-n", 1, "--abi", "none", *command, prefix=prefix)[0] == 9
        assert launch("-n", 2, *command, prefix=prefix) == (0, ["MPICH"] * 2, "")
        assert launch("-n", 2, "--abi", "mpich", *command, prefix=prefix) == (0, ["MPICH"] * 2, "")


@pytest.mark.parametrize("hosts", [(), ("--launcher", "fork", "--host", "a,b")])
def test_a_script_may_close_descriptors_and_run_programs_of_several_abis(hosts: tuple[str, ...]) -> None:
    first, second = program_for("libmpi.so.12", "first"), program_for("libmpi.so.40", "second")
    steps = f"run('{first}', check=True); run('{second}', close_fds=False, check=True); run('{first}', check=True)"
    command = (*hosts, "-n", 2, sys.executable, "-c", f"from subprocess import run; {steps}")
    assert launch(*command) == (0, ["MPICH"] * 4 + ["Open MPI"] * 2, "")


def test_a_rank_that_has_mpi_open_admits_no_other_program() -> None:
    status, lines, errors = launch("-n", 1, program_for("libmpi.so.12"), f"PMI_FD=99 {BOOT_PROBE}")
    assert (status, lines) == (1, ["MPICH"])
    assert "PMI_FD=99 is not an open socket" in errors


@plain_only
@pytest.mark.parametrize("setting", ["LD_LIBRARY_PATH=$PWD", "LD_PRELOAD=libm.so.6", "LD_PRELOAD=$PWD/libmpi.so.12"])
def test_a_script_may_overwrite_the_loaders_variables(prefix: Path, setting: str) -> None:
    script = f"{setting} {program_for('libmpi.so.12')}"
    assert launch("-n", 1, "sh", "-c", script, prefix=prefix) == (0, ["MPICH"], "")


def test_any_prefix_will_do() -> None:
    program_for("libmpi.so.40")
    moved = prefix_copy(Path("a:b").absolute())
    for _ in range(2):
        assert launch("-n", 2, "sh", "-c", "./program", prefix=moved) == (0, ["Open MPI"] * 2, "")
        assert "LD_AUDIT cannot hold" in run(moved / "bin/godwit-info", "--env").errors
        moved = moved.rename(Path("x" * 240).absolute())


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_that_is_opened_by_another_name_tells_by_its_soname(library: str) -> None:
    Path(build(library, OTHER)).rename("libmpi.so")
    shutil.copy("libmpi.so", "libmpi.so.7.8.9")
    names = ("libmpi.so", "./libmpi.so", Path("libmpi.so").absolute(), "libmpi.so.7.8.9")
    assert launch("-n", 1, "./" + build("prober", PROBER), *names) == (0, [LIBRARIES[library]] * 4, "")
    assert launch("-n", 1, "--abi", "none", "./prober", *names) == (0, ["other"] * 4, "")


def test_godwit_finds_its_own_files_when_it_answers_for_another() -> None:
    Path("libmpi.so").symlink_to(build("libmpi.so.12", OTHER))
    source = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    Dl_info info;
    int main(void) { dladdr(dlsym(dlopen("libmpi.so", RTLD_NOW), "MPI_Init"), &info); puts(info.dli_fname); }
    """
    assert launch("-n", 1, "./" + build("asker", source)) == (0, [f"{PREFIX}/lib/godwit/mpich/libmpi.so.12"], "")


@pytest.mark.skipif("libmpi" in run("/sbin/ldconfig", "-p").output, reason="this system has an MPI")
def test_a_name_that_leads_nowhere() -> None:
    prober = "./" + build("prober", PROBER)
    assert launch("-n", 1, prober, "libmpi.so") == (0, ["MPICH"], "")
    assert launch("-n", 1, prober, "libmpi_abi.so") == (0, ["standard"], "")
    assert launch("-n", 1, prober, "./libmpi.so", "./libmpi.so.12", "libmpi_tools.so") == (0, ["absent"] * 3, "")
    build("libmpi.so.40", OTHER)
    assert launch("-n", 1, prober, "libmpi.so") == (0, ["Open MPI"], "")
    assert launch("-n", 1, prober, "libmpi.so.12", "libmpi.so.40") == (0, ["Open MPI", "absent"], "")
    assert launch("-n", 1, "--abi", "mpich", prober, "libmpi.so.12") == (0, ["MPICH"], "")
    linked = "./" + build("linked", PROBER, "libmpi.so.40")
    build("libplugin.so", WORK, build("libmpi.so.12", OTHER))
    Path("libmpi.so.12").unlink()
    assert launch("-n", 1, "./" + build("interpreter", LOADER), "libplugin.so") == (0, ["MPICH"], "")
    Path("libmpi.so.40").unlink()
    assert launch("-n", 1, linked, "libmpi.so.0") == (0, ["absent"], "")
    assert launch("-n", 1, prober, "libmpi.so.0") == (0, ["MPICH"], "")


def test_the_abi_in_use_and_then_the_named_one_decide_what_libmpi_means() -> None:
    Path("libmpi.so").symlink_to(build("libmpi.so.12", OTHER))
    linked = "./" + build("linked", PROBER, build("libmpi.so.40", OTHER))
    assert launch("-n", 1, linked, "libmpi.so") == (0, ["Open MPI"], "")
    assert launch("-n", 1, "--abi", "standard", "./" + build("prober", PROBER), "libmpi.so") == (0, ["standard"], "")


def test_open_mpis_own_commands_keep_its_inner_library() -> None:
    build("libopen-pal.so.40", "int opal_init(void) { return 0; }")
    build("wrapper", "int opal_init(void); int main(void) { return opal_init(); }", "libopen-pal.so.40")
    build("program", WORK + MAIN, build("libmpi.so.40", OTHER), "libopen-pal.so.40")
    assert launch("-n", 1, "sh", "-c", "./wrapper && rm libopen-pal.so.40 && ./program") == (0, ["Open MPI"], "")


@pytest.mark.parametrize("size", [3000, 900_000])
@pytest.mark.parametrize("tunables", ["", "glibc.rtld.nns=2:glibc.rtld.optional_static_tls=0x400"])
def test_libraries_may_need_much_static_tls(size: int, tunables: str) -> None:
    source = '__attribute__((tls_model("initial-exec"))) static __thread char room[%d]; char *at() { return room; }'
    greedy = [build(name, source % size) for name in ("libone.so", "libtwo.so")]
    build("program", WORK + MAIN, *greedy, build("libmpi.so.12", OTHER))
    command = ("-n", 2, "sh", "-c", "./program 'echo $GLIBC_TUNABLES'")
    status, lines, errors = launch(*command, env={"GLIBC_TUNABLES": tunables})
    assert (status, lines[:2], errors) == (0, ["MPICH"] * 2, "")
    assert lines[2].startswith(tunables)


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_script_may_start_a_program_that_has_a_sanitizer(sanitizer: str) -> None:
    Path("checked.c").write_text("int main(void) { return 0; }")
    assert run("cc", f"-fsanitize={sanitizer}", "checked.c", "-o", "checked").status == 0
    assert launch("-n", 1, "sh", "-c", "./checked") == (0, [], "")


@plain_only
def test_valgrind_finds_nothing_wrong(spaced: Path) -> None:
    command = ("valgrind", "--quiet", "--error-exitcode=3", program_for("libmpi.so.12"), "printenv VALGRIND_OPTS")
    assert launch("-n", 1, *command, prefix=spaced, env={"VALGRIND_OPTS": "-q"}) == (0, ["-q", "MPICH"], "")


def test_the_module_needs_no_library_and_hooks_no_symbol() -> None:
    listing = run("readelf", "--dynamic", "--dyn-syms", PREFIX / "lib/godwit/audit.so").output
    assert "la_objsearch" in listing
    assert "la_symbind" not in listing
    assert "NEEDED" not in listing


def test_what_a_rank_starts_gets_the_users_environment(prefix: Path) -> None:
    command = (program_for("libmpi.so.12"), 'echo "${LD_PRELOAD-unset} ${LD_LIBRARY_PATH-unset} ${LD_AUDIT-unset}"')
    auditor = Path(build("libauditor.so", "unsigned la_version(unsigned version) { return version; }")).absolute()
    given = {"LD_PRELOAD": "libm.so.6", "LD_LIBRARY_PATH": "/mine::/too", "LD_AUDIT": str(auditor)}
    exports = [word for name, value in given.items() for word in ("-x", f"{name}={value}")]
    exports += ["-x", "ASAN_OPTIONS=verify_asan_link_order=0"]
    assert launch("-n", 1, *command, prefix=prefix) == (0, ["MPICH", "unset unset unset"], "")
    assert launch("-n", 1, *exports, *command, prefix=prefix) == (0, ["MPICH", " ".join(given.values())], "")


@pytest.mark.parametrize("hosts", [(), ("--launcher", "fork", "--host", "a,b")])
def test_a_static_mpi_that_speaks_pmi_fails_the_job(hosts: tuple[str, ...]) -> None:
    Path("static.c").write_text(PMI_CLIENT)
    assert run("cc", "-static", "static.c", "-o", "static").status == 0
    status, _, errors = launch(*hosts, "-n", 2, "sh", "-c", "./static; true")
    assert status == 1
    assert f"runs another MPI, in {Path.cwd()}/static." in errors
    assert launch(*hosts, "-n", 2, "--abi", "none", "./static") == (0, [], "")


@pytest.mark.parametrize(
    ("library", "mark", "script"),
    [
        ("libmpi.so.40", "mpi_init:startup:internal-failure", "env -i ./program"),
        ("libmpi.so.12", "**mpi_init", "LD_AUDIT= ./program"),
        ("libmpi_vendor.so.3", "mpi_init:startup:internal-failure", "./program"),
        ("", "mpi_init:startup:internal-failure", "./program"),
    ],
)
def test_an_mpi_that_tells_nobody_fails_the_job(library: str, mark: str, script: str) -> None:
    if library:
        build("program", MAIN, build(library, STUBBORN % mark))
    else:
        build("program", STUBBORN % mark + "int main(void) { return work(); }")
    status, _, errors = launch("-n", 2, "sh", "-c", f"{script}; true")
    assert status == 1
    assert f"runs another MPI, in {Path.cwd()}/{library or 'program'}." in errors


def test_a_set_user_id_program_is_refused() -> None:
    program = Path(program_for("libmpi.so.40"))
    is_honoured = (
        not os.statvfs(".").f_flag & os.ST_NOSUID and "NoNewPrivs:\t0" in Path("/proc/self/status").read_text()
    )
    if os.getuid() or not is_honoured:
        pytest.skip("no program can be made to gain privileges here")
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    status, _, errors = launch("-n", 1, "./program")
    assert status != 0
    assert "./program is set-user-ID or set-group-ID, so its libmpi.so.40 cannot be replaced" in errors


def test_an_unknown_abi_behind_a_script_fails_the_job() -> None:
    program_for("libmpi.so.20")
    status, _, errors = launch("-n", 1, "sh", "-c", "./program; true")
    assert status == 1
    assert f"loads {Path.cwd()}/libmpi.so.20, an MPI that Godwit cannot replace" in errors
    assert launch("-n", 1, "sh", "-c", "ldd ./program >/dev/null") == (0, [], "")


def test_a_program_of_godwits_own_is_spared_the_module() -> None:
    Path("own.c").write_text(
        '#include <stdlib.h>\nint MPI_Wtick(); int main() { MPI_Wtick(); return !!getenv("LD_AUDIT"); }'
    )
    assert run(PREFIX / "bin/mpicc", "own.c", "-o", "own").status == 0
    assert launch("-n", 1, "./own") == (0, [], "")


@pytest.mark.parametrize("library", ["libmpi.so.12", "libmpi.so.40"])
def test_a_profiler_sees_the_call_once(library: str) -> None:
    plain = program_for(library, "plain")
    linked = "./" + build("linked", WORK + MAIN, build("libprofiler.so", PROFILER, library), library)
    seen = (0, [LIBRARIES[library], "profiled"], "")
    assert launch("-n", 1, linked) == seen
    assert launch("-n", 1, "-x", f"LD_PRELOAD={Path.cwd()}/libprofiler.so", plain) == seen


@pytest.mark.parametrize("subject", ["./program", "openmpi", ""])
def test_info_prints_the_environment_for_other_launchers(prefix: Path, subject: str) -> None:
    program_for("libmpi.so.40")
    script = 'eval "$("$0" --env $1)" && eval "$("$0" --env $1)" && ./program'
    result = run("sh", "-c", script, prefix / "bin/godwit-info", subject)
    assert (result.status, "Open MPI ABI" in result.output, result.errors) == (0, True, "")
    assert "one of: mpich, openmpi, standard" in run(prefix / "bin/godwit-info", "--env", "lam").errors


def test_a_wrong_or_unknown_abi_is_refused() -> None:
    status, _, errors = launch("--abi", "openmpi", program_for("libmpi.so.12"))
    assert status == 2
    assert "needs libmpi.so.12, whose ABI is mpich and not openmpi. Leave out --abi." in errors
    status, _, errors = launch(program_for("libmpi.so.20"))
    assert status == 1
    assert "needs libmpi.so.20, whose ABI Godwit does not have. Rebuild it" in errors


def test_two_mpis_in_a_program_are_named() -> None:
    build("program", WORK + MAIN, build("libmpi.so.12", OTHER), build("libmpi.so.40", OTHER))
    build("libplugin.so", WORK, "libmpi.so.40")
    for command in (["./program"], ["./" + build("interpreter", LOADER, "libmpi.so.12"), "libplugin.so"]):
        status, _, errors = launch("-n", 1, *command, env={"ASAN_OPTIONS": "detect_odr_violation=0"})
        assert status == 1
        assert all(part in errors for part in ("two MPI libraries", "libmpi.so.12", "libmpi.so.40"))


@pytest.mark.parametrize(
    ("library", "symbol", "status", "message"),
    [
        ("libmpi.so.40", "mpix_comm_agree_f08_", 127, "mpi_f08 module of libmpi_usempif08 (mpix_comm_agree_f08_)"),
        ("libmpi.so.12", "_ZN3MPI4InitEv", 127, "C++ bindings of libmpicxx (_ZN3MPI4InitEv)"),
        ("libmpi.so.40", "_ZN3MPI4CommC2Ev", 1, "C++ bindings of libmpi_cxx"),
        ("libmpi.so.12", "MPIX_Stream_create", 127, "uses MPIX_Stream_create, which belongs to its own libmpi"),
        ("libmpi.so.12", "MPIX_Waitall_enqueue", 1, "MPIX_Waitall_enqueue: Godwit does not have MPICH's GPU streams"),
    ],
)
def test_what_cannot_be_served_is_named(library: str, symbol: str, status: int, message: str) -> None:
    build("program", f"void {symbol}(void); int main(void) {{ {symbol}(); }}", build(library, f"void {symbol}() {{}}"))
    result = launch("-n", 1, "./program")
    assert result[0] == status
    assert message in result[2]


@pytest.mark.parametrize("symbol", ["regex_compile", "digest_3f08a1"])
def test_a_missing_symbol_of_another_library_is_not_blamed_on_mpi(symbol: str) -> None:
    needs = build("libother.so", f"void {symbol}() {{}}"), build("libmpi.so.12", OTHER)
    build("program", f"void {symbol}(void); int main(void) {{ {symbol}(); }}", *needs)
    build("libother.so", "void renamed() {}")
    status, _, errors = launch("-n", 1, "./program")
    assert status == 127
    assert f"undefined symbol: {symbol}" in errors
    assert "/program uses" not in errors
