"""The driver of godwit-bench.

Godwit's settings are fixed when a job starts, so each variant of a case is a job of its own. `cases` lists the jobs,
`jobs` runs them and pools their figures into the records of `results`, and `text` and `page` show those.
"""


class BenchError(Exception):
    """A failure whose message gives the cause and the remedy."""
