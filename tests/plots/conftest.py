import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def colours_at():
    """The rendered colour at each of some map coordinates."""

    def read(ax, points):
        ax.figure.canvas.draw()
        pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
        return [to_hex(pixels[int(y), int(x), :3] / 255) for x, y in ax.transData.transform(points)]

    return read
