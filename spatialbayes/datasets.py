"""Real counts with their boundaries, for examples and tests. Credits and licences are in ``data/README.md``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from spatialbayes.errors import require_choice
from spatialbayes.io.boundaries import read_areas

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

NAMES = ("german_oral_cancer", "nc_sids", "ny_leukaemia", "st_louis")


def path(name: str) -> Path:
    """The GeoPackage that holds a data set.

    >>> path("nc_sids").name
    'nc_sids.gpkg'
    """
    require_choice("The data set", name, NAMES)
    package = Path(__file__).resolve().parent
    # A wheel carries the folder inside the package; a checkout keeps it alongside.
    folder = package / "data" if (package / "data").is_dir() else package.parent / "data"
    return folder / f"{name}.gpkg"


def nc_sids() -> GeoDataFrame:
    """Sudden infant deaths in North Carolina's 100 counties, from Cressie (1993).

    ``sids_74``, ``births_74`` and ``nonwhite_births_74`` cover 1974-78; the columns ending in 79 cover 1979-84.

    >>> int(nc_sids()["sids_74"].sum())
    667
    """
    return _load("nc_sids")


def st_louis() -> GeoDataFrame:
    """Homicides in 78 counties around St Louis, from Messner and others (2000).

    ``homicides_79_84`` and ``person_years_79_84`` cover 1979-84, and likewise for ``84_88`` and ``88_93``.
    ``deprivation_80``, ``deprivation_85`` and ``deprivation_90`` are an index of resource deprivation in those years.

    >>> int(st_louis()["homicides_88_93"].sum())
    2650
    """
    return _load("st_louis")


def ny_leukaemia() -> GeoDataFrame:
    """Leukaemia in 281 census tracts of upstate New York, 1978-82, from Waller and Gotway (2004).

    ``cases`` are not whole numbers, because those with an imprecise address were shared among tracts. ``population``
    is from 1980, ``own_home`` and ``age_65_plus`` are proportions of it, and ``tce_exposure`` rises with nearness to a
    trichloroethylene waste site.

    >>> round(ny_leukaemia()["cases"].sum())
    592
    """
    return _load("ny_leukaemia")


def german_oral_cancer() -> GeoDataFrame:
    """Oral cavity cancer deaths in 544 German districts, 1986-90, from Knorr-Held and Rasser (2000).

    ``observed`` is the count, and ``expected`` allows for population and age. The polygons have no CRS.

    >>> int(german_oral_cancer()["observed"].sum())
    15466
    """
    return _load("german_oral_cancer")


def _load(name: str) -> GeoDataFrame:
    return read_areas(path(name), id="id")
