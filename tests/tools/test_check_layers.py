import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).parents[2] / "tools" / "check_layers.py"


def check(root, name, text):
    for path, contents in {"comm/comm.h": "", name: f"/* A file. */\n{text}\n"}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(contents)
    return subprocess.run([sys.executable, TOOL, root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p2p/send.c", '#include "base/error.h"'),
        ("p2p/send.c", '#include "p2p/core/team.h"'),
        ("p2p/match/queue.c", '#include "p2p/wire/link.h"'),
        ("p2p/wire/link.c", '#include "transport/route.h"'),
        ("p2p/wire/link.c", 'if (link->route.can.coalesce) fail("no network"); /* as on tcp */'),
        ("p2p/fabric/send.c", '#include "transport/ofi/fabric.h"'),
        ("p2p/send.c", "#include <sys/mman.h>"),
        ("p2p/send.c", '/* #include "comm/comm.h" */'),
        ("abi/mpich/symbols.c", "#include <mpi.h>"),
        ("api/send.c", '#include "../comm/comm.h"'),
    ],
)
def test_allowed(tmp_path, name, text):
    result = check(tmp_path, name, text)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p2p/send.c", '#include "comm/comm.h"'),
        ("p2p/send.h", "  #  include <comm/comm.h>"),
        ("transport/shm/ring.c", '#include "../../comm/comm.h"'),
        ("p2p/wire/link.c", '#include "p2p/match/queue.h"'),
        ("p2p/progress/wait.c", '#include "p2p/engine.h"'),
        ("p2p/wire/link.c", '#include "transport/stream/framing.h"'),
        ("p2p/protocol/send.c", "if (link->route.ring)"),
        ("p2p/engine.c", "shm_poll();"),
        ("p2p/engine.c", "if (transports.networked)"),
        ("comm/group.c", "#include <mpi.h>"),
        ("abi/types.h.in", '#include "api/api.h"'),
    ],
)
def test_refused(tmp_path, name, text):
    result = check(tmp_path, name, text)
    assert result.returncode == 1
    assert f"{name}:2: " in result.stdout


@pytest.mark.parametrize("name", ["extra/thing.c", "p2p/extra/thing.c"])
def test_folder_that_is_no_layer(tmp_path, name):
    result = check(tmp_path, name, "")
    assert result.returncode == 1
    assert "is in no layer" in result.stdout
