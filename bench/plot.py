"""Draws saved runs of `godwit-bench latency rate progress`, one for each MPI, as one small picture."""

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import matplotlib
from godwit_bench import BenchError, page, results
from godwit_bench.text import printable
from matplotlib.figure import Figure as Canvas


class Panel(NamedTuple):
    case: str
    series: tuple[str, str]  # of another MPI, and of Godwit with its default settings
    column: str
    title: str
    unit: str
    is_log: bool


PANELS = [
    Panel("latency", ("", ""), "Latency (us)", "One-way latency", "µs", True),
    Panel("rate", ("1 pair", "1 pair, coalescing on"), "MB/s", "Bandwidth, 64 messages in flight", "MB/s", False),
    Panel(
        "progress",
        ("busy receiver", "busy receiver, independent"),
        "Wait (us)",
        "Send to a rank that computes for 5 ms",
        "µs",
        True,
    ),
]


def line_of(run: results.Run, panel: Panel) -> dict[int, results.Figure]:
    rows = [row for table in run.tables if table.case == panel.case for row in table.rows]
    rows = [row for row in rows if row.series in panel.series and panel.column in row.figures]
    if not rows:
        raise BenchError(f"the run {run.label} has no figures of the case {panel.case}. Measure that too.")
    return {row.x: row.figures[panel.column] for row in rows if row.transport == rows[0].transport}


def draw(runs: list[results.Run]) -> str:
    styles = {run.label: i for i, run in enumerate(runs)}
    if len(styles) < len(runs):
        raise BenchError("two runs have the same label. Give godwit-bench --label.")
    canvas = Canvas(figsize=(10.5, 3), layout="constrained")
    for axes, panel in zip(canvas.subplots(1, len(PANELS)), PANELS, strict=True):
        lines = {run.label: line_of(run, panel) for run in runs}
        places = page.places_of([lines])
        handles = page.lines_draw(axes, lines, places, styles)
        handles[runs[0].label].set(linewidth=2.5, zorder=3)
        axes.set(title=panel.title, xlabel="Bytes", ylabel=panel.unit)
        page.scales_set(axes, places, panel.is_log)
    legend = canvas.axes[-1].legend(handles.values(), [""] * len(runs), loc="upper left", bbox_to_anchor=(1, 1))
    legend.set_frame_on(False)
    # Given to legend(), a label that begins with an underscore would be left out.
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set_text(printable(label))
    return page.svg_of(canvas)


def save(runs: list[results.Run], output: Path) -> None:
    # With a fixed salt, the same runs give the same file.
    with matplotlib.rc_context(page.PLOT_STYLE | {"svg.hashsalt": "godwit"}):
        output.write_text(draw(runs), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, metavar="OUTPUT.svg")
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN.json", help="the first is drawn in bold")
    options = parser.parse_args()
    if options.output.suffix != ".svg":
        parser.error("name the picture first, as NAME.svg.")
    try:
        save([results.load(path) for path in options.runs], options.output)
    except (BenchError, OSError) as error:
        sys.exit(f"plot.py: {error}")


if __name__ == "__main__":
    main()
