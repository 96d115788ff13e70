"""What the commands share in writing results."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib

matplotlib.use("Agg")  # a command never opens a window

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def save_figure(ax: Axes, path: Path) -> None:
    from matplotlib import pyplot

    figure = ax.get_figure(root=True)
    assert figure
    figure.savefig(path)
    pyplot.close(figure)


def say(text: object) -> None:
    for line in str(text).split("\n"):
        print(textwrap.fill(line, 110, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False))
