"""Where the other MPIs are, and how to run a job that must prove to have been Godwit's."""

import json
import os
import tempfile
from pathlib import Path

from jobs import MPIEXEC, Word, run
from programs import DEBIAN_LIBRARIES, environment

HERE = Path(__file__).parent
CACHE = Path(os.environ["TEST_LAUNCHERS"])
DEBIAN = CACHE / DEBIAN_LIBRARIES


def run_on_godwit(command: list[Word], ranks: int, nodes: int, **variables: str) -> str:
    """Gives the output. Every rank must write Godwit's statistics, and messages must cross between the nodes."""
    options = []
    if nodes == 2:
        options += ["--launcher", "fork", "--host", f"a:{ranks // 2},b:{ranks // 2}"]
    with tempfile.TemporaryDirectory() as folder:
        env = environment(CACHE, command[0]) | variables | {"GODWIT_STATS": folder}
        result = run(MPIEXEC, "--timeout", 55, "-n", ranks, *options, *command, env=env)
        assert result.status == 0, result.output[-2000:] + result.errors
        statistics = [json.loads(Path(f"{folder}/rank-{rank}.json").read_text()) for rank in range(ranks)]
    assert ranks == 1 or all(each["messages_sent"] for each in statistics)
    assert any(each["internode_messages_sent"] for each in statistics) == (nodes == 2)
    return result.output + result.errors
