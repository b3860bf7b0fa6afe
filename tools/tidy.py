"""Runs clang-tidy on each source that a build folder compiles, or on those whose path holds one of the given words.

Sources that are compiled for several ABIs are checked under the first only, and generated ones not at all.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def first_commands(build: Path, words: list[str]) -> dict[str, dict[str, str]]:
    commands: dict[str, dict[str, str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = entry["file"]
        if not Path(source).is_relative_to(build) and any(word in source for word in words or [""]):
            # These are options of gcc's that clang does not know.
            entry["command"] = entry["command"].replace(" -fno-fat-lto-objects", "").replace(" -flto=auto", "")
            commands.setdefault(source, entry)
    return commands


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit("usage: tidy.py BUILD [WORD...]")
    commands = first_commands(Path(sys.argv[1]).resolve(), sys.argv[2:])
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(source: str) -> bool:
            result = subprocess.run(["clang-tidy", "--quiet", "-p", folder, source], capture_output=True, text=True)
            if result.returncode:
                print(result.stdout or result.stderr, end="", flush=True)
            return result.returncode == 0

        passed = sum(pool.map(passes, commands))
    print(f"clang-tidy: {passed} of {len(commands)} files are clean")
    return 0 if commands and passed == len(commands) else 1


if __name__ == "__main__":
    sys.exit(main())
