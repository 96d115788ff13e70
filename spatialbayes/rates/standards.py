"""Standard populations, as weights by age band."""

from itertools import pairwise

from spatialbayes.rates.ages import band_name


def _by_band(starts: list[int], weights: list[float]) -> dict[str, float]:
    return dict(zip(map(band_name, pairwise([*starts, float("inf")])), weights, strict=True))


# fmt: off
STANDARDS = {
    # The WHO world standard for 2000-2025, in percent. As published, it adds up to 100.035.
    "who": _by_band(
        [*range(0, 101, 5)],
        [8.86, 8.69, 8.60, 8.47, 8.22, 7.93, 7.61, 7.15, 6.59, 6.04, 5.37,
         4.55, 3.72, 2.96, 2.21, 1.52, 0.91, 0.44, 0.15, 0.04, 0.005],
    ),
    # The European Standard Population of 2013, per 100,000.
    "european2013": _by_band(
        [0, 1, *range(5, 96, 5)],
        [1000, 4000, 5500, 5500, 5500, 6000, 6000, 6500, 7000, 7000, 7000,
         7000, 6500, 6000, 5500, 5000, 4000, 2500, 1500, 800, 200],
    ),
    # The US 2000 standard population (Census P25-1130), in people.
    "us2000": _by_band(
        [0, 1, *range(5, 86, 5)],
        [3_794_901, 15_191_619, 19_919_840, 20_056_779, 19_819_518, 18_257_225, 17_722_067,
         19_511_370, 22_179_956, 22_479_229, 19_805_793, 17_224_359, 13_307_234, 10_654_272,
         9_409_940, 8_725_574, 7_414_559, 4_900_234, 4_259_173],
    ),
}
# fmt: on
