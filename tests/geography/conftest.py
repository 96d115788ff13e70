import geopandas
import pytest
import shapely


@pytest.fixture(scope="session")
def grid():
    """Make square cells named by row and column, each `gap` narrower than its pitch."""

    def make(side=4, pitch=1000.0, gap=0.0, crs=27700, origin=(400_000, 300_000)):
        cells = {
            f"{row:02d}{column:02d}": shapely.box(x, y, x + pitch - gap, y + pitch - gap)
            for row in range(side)
            for column in range(side)
            for x, y in [(origin[0] + column * pitch, origin[1] + row * pitch)]
        }
        return geopandas.GeoDataFrame(geometry=list(cells.values()), index=list(cells), crs=crs)

    return make


@pytest.fixture(scope="session")
def links():
    """Read a graph's links through libpysal alone."""
    return lambda graph: {(one, other) for one, others in graph.neighbors.items() for other in others if one < other}
