"""The commands that need no sampler: check and rates."""

from pathlib import Path

import numpy as np
import pytest

import spatialbayes as sb

pytestmark = pytest.mark.filterwarnings("ignore::spatialbayes.DataNotice")


def test_check_reports_the_graph_and_the_match(run, registry):
    registry.strata[2:].to_csv("strata.csv", index=False)
    result = run("check map.gpkg --id code --data strata.csv --recode 02=03 --out out")
    assert "22 rows match 10 areas. Areas with no row: 01, 02." in result.out
    assert Path("out/graph.png").is_file()


def test_check_never_writes_a_graph_over_an_input(run, registry):
    assert "overwrite the input" in run("check map.gpkg --id code --data cases.csv --write-graph cases.csv").error


@pytest.mark.parametrize(
    "options", ["--data cases.csv --expected e", "--data strata.csv --population people --strata age --standard who"]
)
def test_rates_agree_with_the_library(run, registry, options):
    assert "Moran" in run(f"rates map.gpkg --id code --cases cases --out out {options}").out
    table, totals = sb.read_table("out/rates.csv", id="code"), registry.totals
    np.testing.assert_allclose(table["smr"], totals["cases"] / totals["e"])
    smoothed = sb.rates.empirical_bayes(totals, id="code", cases="cases", expected="e")["smoothed"]
    np.testing.assert_allclose(table["global_eb"], smoothed)


def test_direct_rates_of_merged_areas_pool_their_strata(run, registry):
    options = "--cases cases --population people --strata age --standard european2013 --recode 01=02"
    run(f"rates map.gpkg --id code --data strata.csv {options} --out out")
    sums = registry.strata[:4].groupby("age")[["cases", "people"]].sum()
    expected = (sums["cases"] / sums["people"]) @ [80_500, 19_500]
    assert sb.read_table("out/rates.csv", id="code")["direct_rate"][0] == pytest.approx(expected)


def test_crude_rates_say_that_they_are(run, registry):
    result = run("rates map.gpkg --id code --data cases.csv --cases cases --population people --out out")
    table = sb.read_table("out/rates.csv", id="code")
    assert "Not age-adjusted" in result.out and table["note"].str.startswith("Not age-adjusted").all()
    assert table["expected"].sum() == pytest.approx(table["observed"].sum())


def test_rates_refuses_an_export_without_its_suppressed_rows(run, registry):
    Path("cases.csv").write_text(registry.totals[1:].to_csv(index=False) + "---\nShow Suppressed: False\n")
    result = run("rates map.gpkg --id code --data cases.csv --cases cases --population people --out out")
    assert result.status == 1 and "overstate the risk" in result.error


def test_provinces_in_many_parts_are_merged_on_request(run, shared):
    line = f"check {shared}/as_found/china_provinces_gbk/bou2_4p.shp --id NAME"
    error = run(line).error
    assert "merge them with --merge. " in error and "--areas-encoding" in error
    assert run(f"{line} --merge").status == 0


def test_a_misordered_graph_is_refused(run, shared):
    files = (
        f"{shared}/scotland/areas.gpkg --data {shared}/scotland/data.csv --graph {shared}/as_found/inla_scotland.graph"
    )
    error = run(f"fit {files} --id id --cases observed --expected expected --out out").error
    assert "misordered" in error and error.endswith("pass --trust-graph.")
