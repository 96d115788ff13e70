"""What the commands share in writing results."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
