"""One HTML file with no script and nothing to fetch. A plot has a panel for each run and transport, on one scale."""

import html
import io
import math
import warnings
from collections import defaultdict

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from .results import Figure, Run, Table
from .text import LEGEND, facts, grid, printable

PANELS_ACROSS = 3
MARKERS = "osD^vP*"
# Text stays text, to be searched and copied, and a dollar sign in a label starts no formula.
PLOT_STYLE = {"svg.fonttype": "none", "text.parse_math": False, "font.size": 9, "axes.titlesize": 10}

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>godwit-bench</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; color: #222; max-width: 78em; margin: auto; padding: 1em }
h2 { border-top: 1px solid #ccc; padding-top: 1em }
nav a { margin-right: .6em }
svg { display: block; max-width: 100%; height: auto }
.runs { display: flex; flex-wrap: wrap; gap: 0 2em; align-items: start; overflow-x: auto }
dl { display: grid; grid-template-columns: auto 1fr; gap: 0 1em; max-width: 36em; overflow-wrap: anywhere }
dt { white-space: nowrap }
dd { margin: 0 }
summary { cursor: pointer }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; white-space: nowrap }
caption { font-weight: bold; text-align: left }
td, th { padding: 1px .4em; text-align: right }
tr:nth-child(even) { background: #f3f3f3 }
td:first-child, td:nth-child(2n + 4) { text-align: left }
dt, td:nth-child(2n + 4) { color: #666 }
.note { border-left: 3px solid #c80; padding-left: .6em }
</style>
<h1>godwit-bench</h1>
"""

Lines = dict[str, dict[int, Figure]]


def tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{html.escape(printable(text))}</{name}>"


def short(value: float, base: int = 1000) -> str:
    for power, suffix in ((3, "G"), (2, "M"), (1, "K")):
        if value >= base**power:
            return f"{value / base**power:.4g}{suffix}"
    return f"{value:.4g}"


def places_of(lines: list[Lines]) -> dict[int, int]:
    """The values of x lie at equal distances."""
    return {x: place for place, x in enumerate(sorted({x for each in lines for line in each.values() for x in line}))}


def lines_draw(axes: Axes, lines: Lines, places: dict[int, int], styles: dict[str, int]) -> dict[str, Line2D]:
    handles = {}
    for name, line in lines.items():
        xs, figures = zip(*((places[x], line[x]) for x in sorted(line)), strict=True)
        middle, low, high = ([getattr(each, part) or 0 for each in figures] for part in ("median", "low", "high"))
        color, marker = f"C{styles[name] % 10}", MARKERS[styles[name] % len(MARKERS)]
        (handles[name],) = axes.plot(xs, middle, color=color, marker=marker, markersize=4)
        axes.fill_between(xs, low, high, color=color, alpha=0.15, linewidth=0)
    axes.grid(alpha=0.3)
    return handles


def scales_set(axes: Axes, places: dict[int, int], is_log: bool) -> None:
    labelled = list(places)[:: math.ceil(len(places) / 10)]
    axes.set_xticks([places[x] for x in labelled], [short(x, 1024) for x in labelled])
    if is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=12))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: short(value)))


def svg_of(canvas: Canvas) -> str:
    svg = io.StringIO()
    canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg.getvalue()[svg.getvalue().index("<svg") :]


def plot(column: str, x_name: str, panels: list[tuple[str, Lines]]) -> str:
    places = places_of([lines for _, lines in panels])
    medians = [figure.median or 0 for _, lines in panels for line in lines.values() for figure in line.values()]
    styles = {name: i for i, name in enumerate(dict.fromkeys(name for _, lines in panels for name in lines))}
    across = min(len(panels), PANELS_ACROSS)
    down = math.ceil(len(panels) / across)
    canvas = Canvas(figsize=(4.2 * across + 2.6, 2.9 * down), layout="constrained")
    first, handles = None, {}
    for index, (title, lines) in enumerate(panels):
        axes = canvas.add_subplot(down, across, index + 1, sharex=first, sharey=first)
        first = first or axes
        handles.update(lines_draw(axes, lines, places, styles))
        axes.set(title=printable(title), xlabel=printable(x_name), ylabel=printable(column) * (index % across == 0))
    assert first
    scales_set(first, places, is_log=min(medians) > 0 and max(medians) > 20 * min(medians) and "%" not in column)
    if any(handles):
        names = [printable(name) or "default" for name in handles]
        canvas.axes[across - 1].legend(handles.values(), names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return svg_of(canvas)


def panels_of(column: str, tables: list[tuple[str, Table]]) -> list[tuple[str, Lines]]:
    panels = []
    for label, table in tables:
        by_transport: dict[str, Lines] = defaultdict(lambda: defaultdict(dict))
        for row in table.rows:
            if column in row.figures:
                by_transport[row.transport][row.series][row.x] = row.figures[column]
        for transport, lines in by_transport.items():
            panels.append((", ".join(filter(None, (label, transport, f"{table.ranks} ranks"))), lines))
    return panels


def section(index: int, tables: list[tuple[str, Table]]) -> list[str]:
    """One case, from each run that has it."""
    first = tables[0][1]
    parts = [tag("h2", f"{first.case}: {first.title}", f' id="case-{index}"')]
    parts += [tag("p", f"{label}: {note}", ' class="note"') for label, table in tables for note in table.notes]
    parts += [plot(column, first.x_name, panels) for column in first.plotted if (panels := panels_of(column, tables))]
    parts.append('<details><summary>All figures</summary><div class="runs">')
    for label, table in tables:
        parts.append("<table>" + tag("caption", label))
        for number, row in enumerate(grid(table)):
            parts.append("<tr>" + "".join(tag("td" if number else "th", text) for text in row))
        parts.append("</table>")
    return [*parts, "</div></details>"]


def render(runs: list[Run]) -> str:
    parts = [HEAD, '<div class="runs">']
    cases: dict[str, list[tuple[str, Table]]] = defaultdict(list)
    for number, run in enumerate(runs, 1):
        label = run.label if sum(other.label == run.label for other in runs) == 1 else f"{run.label} ({number})"
        listed = "".join(tag("dt", name) + tag("dd", value) for name, value in facts(run).items())
        parts.append(f"<div>{tag('h3', label)}<dl>{listed}</dl></div>")
        for table in run.tables:
            cases[table.case].append((label, table))
    parts += ["</div>", tag("p", f"{LEGEND} In a plot they are the line and its band."), "<nav>"]
    parts += [*(tag("a", case, f' href="#case-{index}"') for index, case in enumerate(cases)), "</nav>"]
    with matplotlib.rc_context(PLOT_STYLE), warnings.catch_warnings():
        # They concern letters that matplotlib's font lacks, but the browser draws the text.
        warnings.simplefilter("ignore", UserWarning)
        for index, tables in enumerate(cases.values()):
            parts += section(index, tables)
    return "\n".join(parts) + "\n"
