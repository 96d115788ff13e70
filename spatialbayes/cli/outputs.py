"""What the commands share in writing results."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

SURE, _MOST_LISTED = 0.95, 8


def estimate(row: pd.Series) -> str:
    """With a digit more for a narrow interval, which would otherwise read 1.00 to 1.00."""
    digits = 3 + (row["upper"] - row["lower"] < 0.03 * abs(row["mean"]))
    return f"{row['mean']:#.{digits}g} ({row['lower']:#.{digits}g} to {row['upper']:#.{digits}g})"


def listed(table: pd.DataFrame, keys: list[str], probability: str) -> list[str]:
    """A line for each of the first few rows."""
    lines = []
    for _, row in table.head(_MOST_LISTED).iterrows():
        label = " ".join(str(value).removesuffix(" 00:00:00") for value in row[keys].dropna())
        sureness = "over 0.99" if row[probability] > 0.99 else f"{row[probability]:.2f}"
        lines.append(f"  {label}: {estimate(row)}, probability {sureness}")
    return lines


def save_figure(draw: Callable[[], Axes], path: Path) -> None:
    from matplotlib import pyplot

    pyplot.switch_backend("Agg")  # a command never opens a window
    figure = draw().get_figure(root=True)
    assert figure
    figure.savefig(path)
    pyplot.close(figure)


def say(text: object, stream: TextIO | None = None) -> None:
    for line in str(text).split("\n"):
        wrapped = textwrap.fill(line, 110, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False)
        print(wrapped, file=stream)
