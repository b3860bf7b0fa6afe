"""Set-up that all cluster tests share."""

import signal

import pytest

# Makes pytest explain failed assertions in the tests that modules share.
pytest.register_assert_rewrite("launchers")

# A shell starts background commands with this ignored, and the jobs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
