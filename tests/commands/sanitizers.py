"""What the tests must know of a sanitized build."""

import pytest
from jobs import PREFIX, run

SANITIZERS = [word for word in run(PREFIX / "bin/mpicc", "-show").output.split() if word.startswith("-fsanitize")]
plain_only = pytest.mark.skipif(bool(SANITIZERS), reason="only a sanitized program can load a sanitized library")
