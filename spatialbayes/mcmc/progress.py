"""A progress bar for terminals and notebooks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, int | None], None]  # the stage, steps done, and steps in all if that is known


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _is_watched() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(show: bool | None) -> Iterator[Report]:
    """Yield a function that reports progress. By default a bar is shown only where someone can see it."""
    if not (_is_watched() if show is None else show):
        yield lambda stage, done, total: None
        return
    if _in_notebook():
        yield from _notebook_bar()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=_is_watched()) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


def _notebook_bar() -> Iterator[Report]:
    """A plain HTML bar, because rich's needs ipywidgets."""
    from IPython.display import HTML, display

    handle = display(HTML(""), display_id=True)

    def report(stage: str, done: int, total: int | None) -> None:
        extent = f'value="{done}" max="{total}"' if total else ""
        handle.update(HTML(f"<progress {extent}></progress> {stage}"))

    try:
        yield report
    finally:
        handle.update(HTML(""))
