"""What shows of collectives only from outside a job."""

from jobs import MPIEXEC, PREFIX, run

COLLECTIVE = PREFIX / "tests/commands/collective"


def test_lack_of_scratch_ends_the_job_even_if_errors_return() -> None:
    env = dict.fromkeys(["ASAN_OPTIONS", "TSAN_OPTIONS"], "allocator_may_return_null=1")
    result = run(MPIEXEC, "-n", 2, COLLECTIVE, "starved", env=env)
    assert result.status == 1
    assert "bytes that a collective needs" in result.errors
