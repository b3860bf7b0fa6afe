"""The command line."""

import argparse
import math
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from . import BenchError, results, text
from .cases import CASES
from .jobs import Launcher, Session, progress_show

MOST_SIZE = 64 << 20
MOST_SIZES = 64
LONGEST_SECONDS = 10**6

DESCRIPTION = """\
Usage: godwit-bench [OPTION...] [CASE...] [-- LAUNCHER-OPTION...]
Measures an MPI library, checking all data, and writes a table, NAME.json and a
page of plots, NAME.html. What follows -- goes to the launcher, as in
godwit-bench rate -- --host a:8,b:8"""


def sizes_parse(listed: str) -> list[int]:
    words = listed.replace(",", " ").split()
    if not 0 < len(words) <= MOST_SIZES or not all(word.isdecimal() and 0 < int(word) <= MOST_SIZE for word in words):
        raise argparse.ArgumentTypeError(f"give up to {MOST_SIZES} numbers from 1 to {MOST_SIZE}, such as 8,4096")
    return sorted(set(map(int, words)))


def command_parse(command: str) -> list[str]:
    """A command with its options, or the bare path of a program, which may hold spaces."""
    words = [command] if os.path.isfile(command) else shlex.split(command)
    if not words:
        raise argparse.ArgumentTypeError("name a program")
    return [os.path.expanduser(words[0]), *words[1:]]


def options_parse(prefix: Path, version: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="godwit-bench",
        usage=argparse.SUPPRESS,
        description=DESCRIPTION,
        epilog="cases:\n" + "\n".join(f"  {case.name:22}{case.title}" for case in CASES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="*", help=argparse.SUPPRESS)
    add("-n", dest="ranks", type=int, metavar="N", help="run N ranks (default: as the launcher chooses, at least 2)")
    add("-o", dest="output", metavar="NAME", help="name the files (default: godwit-bench-DATE-TIME)")
    add("--label", metavar="TEXT", help="what the page calls this run (default: the library)")
    add(
        "--sizes",
        type=sizes_parse,
        default=[8**i for i in range(8)],
        metavar="BYTES,...",
        help="the sizes for latency, rate and collectives",
    )
    add("--rounds", type=int, default=5, metavar="N", help="run each job at most N times (default: 5)")
    add("--seconds", type=float, default=40, metavar="S", help="start no round that would end after S (default: 40)")
    add("--timeout", type=float, default=60, metavar="S", help="end a job that takes over S seconds (default: 60)")
    add("--providers", default="", metavar="NAME,...", help="libfabric providers for RC, UD and matching")
    add(
        "--mpiexec",
        type=command_parse,
        default=[str(prefix / "bin/mpiexec")],
        metavar="COMMAND",
        help="another launcher",
    )
    add("--mpicc", type=command_parse, metavar="COMMAND", help="build the measuring program with another MPI")
    add("--show", nargs="+", type=Path, metavar="FILE", help="measure nothing; lay saved runs side by side")
    add("--version", action="version", version=f"godwit-bench (Godwit) {version}")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options, unknown = parser.parse_known_intermixed_args(words[:end])
    options.mpiexec += words[end + 1 :]
    names = [case.name for case in CASES]
    if unknown:
        parser.error(f"there is no option {unknown[0]}. Put the launcher's options after --.")
    if wrong := [name for name in options.cases if name not in names]:
        parser.error(f"there is no case {wrong[0]}. Choose from {', '.join(names)}, or give saved runs to --show.")
    if options.show and options.cases:
        parser.error("--show shows whole runs. Name no case with it.")
    if {"-n", "-np", "--np"} & set(options.mpiexec):
        parser.error("some cases need their own number of ranks. Give -n to godwit-bench, not to the launcher.")
    if options.ranks is not None and options.ranks < 2:
        parser.error("-n must be 2 or more.")
    if options.rounds < 1 or math.isnan(options.seconds) or not 0 < options.timeout <= LONGEST_SECONDS:
        parser.error(
            f"--rounds must be 1 or more, --seconds a number, and --timeout above 0 and up to {LONGEST_SECONDS}."
        )
    return options


def measure(prefix: Path, options: argparse.Namespace) -> tuple[results.Run, int]:
    """The run, and the exit status that it earns."""
    with ExitStack() as stack:
        program = prefix / "lib/godwit/measure"
        if options.mpicc:
            # Other hosts are likelier to share the current folder than /tmp.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="godwit-bench-", dir=Path.cwd()))
            program = Path(folder, "measure")
            sources = sorted((prefix / "share/godwit/measure").glob("*.c"))
            if subprocess.run([*options.mpicc, "-O2", *sources, "-o", program], stdout=sys.stderr).returncode:
                raise BenchError(f"{shlex.join(options.mpicc)} could not build the program. It needs C11 and MPI 3.0.")
        session = Session(Launcher(options.mpiexec, str(program), options.timeout), options.ranks, options.sizes)
        for case in CASES:
            if case.name in options.cases or not options.cases:
                session.add(case, options.providers.replace(",", " ").split())
        try:
            session.run_rounds(options.rounds, options.seconds)
            status = int(session.has_failed)
        except KeyboardInterrupt:
            for table in session.record.tables:
                table.notes.append("The run was interrupted, so figures may be missing.")
            status = 128 + signal.SIGINT
        progress_show("")
    session.record.label = options.label or session.record.label
    return session.pool(), status


def bench(prefix: Path, options: argparse.Namespace) -> int:
    name = (options.output or time.strftime("godwit-bench-%Y%m%d-%H%M%S")).removesuffix(".html").removesuffix(".json")
    record, sheet = Path(f"{name}.json"), Path(f"{name}.html")
    if not os.access(sheet.parent, os.W_OK) or not sheet.parent.is_dir():
        raise BenchError(f"cannot write in the folder {sheet.parent.absolute()}. Name another place with -o.")
    if options.show:
        runs, status = [results.load(path) for path in options.show], 0
    else:
        run, status = measure(prefix, options)
        results.save(run, record)
        runs = [run]
    written = [] if options.show else [record]
    try:
        from . import page  # matplotlib is slow to load, and the figures are worth having without it

        sheet.write_text(page.render(runs), encoding="utf-8")
        written.append(sheet)
    except ImportError as error:
        say(f"there is no page: {error}. Install matplotlib 3.6 or later for {sys.executable}, and use --show.")
        status = status or int(bool(options.show))
    # The files come first, so a reader that stops early loses nothing.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    report = "\n\n".join(map(text.render, runs)) + "\n"
    sys.stdout.buffer.write(report.encode(sys.stdout.encoding, errors="replace"))
    sys.stdout.flush()
    if written:
        say(f"wrote {' and '.join(map(str, written))}")
    if status == 1 and not options.show:
        say("some jobs failed. The lines that begin with Failed say why.")
    return status


def say(message: object) -> None:
    print(text.printable(f"godwit-bench: {message}"), file=sys.stderr)


def main(prefix: Path, version: str) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return bench(prefix, options_parse(prefix, version))
    except (BenchError, OSError) as error:
        say(error)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
