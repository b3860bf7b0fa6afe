"""The record of a run. These classes are the JSON format, and a file is checked against their annotations."""

import dataclasses
import json
import math
import statistics
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import BenchError

FORMAT = 1
MOST_BYTES = 16 << 20
LARGEST_NUMBER = 1e30


@dataclass
class Figure:
    """A median between its quartiles. None is a break-even count that is never reached."""

    median: float | None
    low: float | None
    high: float | None
    samples: int

    @staticmethod
    def of(values: list[float]) -> "Figure":
        ordered = sorted(values)
        quarter = len(ordered) // 4
        chosen = statistics.median(ordered), ordered[quarter], ordered[-1 - quarter]
        median, low, high = (value if math.isfinite(value) else None for value in chosen)
        return Figure(median, low, high, len(values))


@dataclass
class Row:
    transport: str
    series: str
    x: int
    figures: dict[str, Figure]


@dataclass
class Table:
    case: str
    title: str
    x_name: str
    ranks: int
    plotted: list[str]
    rows: list[Row]
    notes: list[str]

    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row.figures))


@dataclass
class Run:
    label: str
    date: str
    library: str
    hosts: list[str]
    launcher: str
    settings: dict[str, str]
    rounds: int
    tables: list[Table]


def save(run: Run, path: Path) -> None:
    path.write_text(json.dumps({"format": FORMAT} | dataclasses.asdict(run), indent=1) + "\n")


def decode(kind: Any, value: object, where: str) -> Any:
    """Makes a `kind` of a JSON value, or raises a ValueError that says where it does not fit."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(value, dict) and origin is dict:
        return {key: decode(parts[1], item, f"{where}.{key}") for key, item in value.items()}
    if isinstance(value, dict) and isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
        return kind(*(decode(field.type, value.get(field.name, ...), f"{where}.{field.name}") for field in fields))
    if isinstance(value, list) and origin is list:
        return [decode(parts[0], item, f"{where}[{index}]") for index, item in enumerate(value)]
    if (isinstance(value, str) and kind is str) or (value is None and type(None) in parts):
        return value
    is_number = kind == float | None or (kind is int and isinstance(value, int))
    if is_number and isinstance(value, int | float) and 0 <= value < LARGEST_NUMBER:
        return value
    raise ValueError(f"{where[1:]} is {'missing' if value is ... else 'not valid'}")


def load(path: Path) -> Run:
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    try:
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES >> 20} MiB")
        record = json.loads(data)
        version = decode(int, record.get("format", ...) if isinstance(record, dict) else ..., ".format")
        if version > FORMAT:
            raise BenchError(f"{path} has format {version}, but this program reads {FORMAT}. Use a newer godwit-bench.")
        return typing.cast(Run, decode(Run, record, ""))
    except (ValueError, RecursionError) as error:
        raise BenchError(f"{path} is damaged, or not a run: {error}. Name a .json file of godwit-bench's.") from None
