"""A run in words and cells, for the terminal and for the page."""

import math

from .results import Figure, Run, Table

LEGEND = "Each figure is a median, with its quartiles in brackets."


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "\N{REPLACEMENT CHARACTER}" for letter in text)


def number(value: float | None) -> str:
    """Three significant digits, with no exponent."""
    if value is None:
        return "never"
    value = float(f"{value:.3g}")
    digits = max(0, 2 - math.floor(math.log10(value))) if value else 0
    return f"{value:,.{min(digits, 6)}f}"


def cell(figure: Figure | None) -> tuple[str, str]:
    return (number(figure.median), f"[{number(figure.low)} {number(figure.high)}]") if figure else ("", "")


def facts(run: Run) -> dict[str, str]:
    return {
        "Library": run.library,
        "Date": run.date,
        "Hosts": ", ".join(run.hosts),
        "Launcher": run.launcher,
        "Settings": " ".join(f"{name}={value}" for name, value in run.settings.items()) or "the defaults",
        "Rounds": str(run.rounds),
    }


def grid(table: Table) -> list[list[str]]:
    """A heading, then the rows: a name, x, and a median and its quartiles for each column."""
    columns = table.columns()
    lines = [["", table.x_name, *(part for column in columns for part in (column, ""))]]
    for row in table.rows:
        name = ", ".join(filter(None, (row.transport, row.series)))
        lines.append([name, str(row.x), *(part for column in columns for part in cell(row.figures.get(column)))])
    return lines if table.rows else []


def render(run: Run) -> str:
    lines = [run.label, *(f"  {name}: {value}" for name, value in facts(run).items()), LEGEND]
    for table in run.tables:
        lines += ["", f"# {table.case}: {table.title} ({table.ranks} ranks)"]
        rows = grid(table)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = (
                text.rjust(widths[i] + 1) if i == 1 or i % 2 == 0 else text.ljust(widths[i])
                for i, text in enumerate(row)
                if i
            )
            lines.append(" ".join([row[0].ljust(widths[0]), *cells]).rstrip())
        lines += table.notes
    return "\n".join(map(printable, lines))
