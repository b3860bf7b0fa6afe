"""Makes pytest explain failed assertions in the tests that modules share."""

import pytest

pytest.register_assert_rewrite("launchers")
