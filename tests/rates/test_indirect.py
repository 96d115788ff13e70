import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatialbayes.errors import DataNotice, InputError
from spatialbayes.io.tables import read_table
from spatialbayes.rates import expected_counts
from spatialbayes.rates.ages import parse_band

pytestmark = pytest.mark.filterwarnings("ignore::spatialbayes.errors.DataNotice")
STRATA = ["sex", "age"]
YEARS = {"0-39": range(40), "40-64": range(40, 65), "65-84": range(65, 85), "85+": [85, 86, 87, 88, 89, "90+"]}


def run(table, **options):
    names = {"id": "id", "cases": "cases", "population": "population", "strata": STRATA}
    return expected_counts(table, **names | options)


def check(found, table, keys=("id",), rates_by=STRATA):
    """Compare with the definition, applied to a clean table."""
    totals = table.groupby(list(rates_by))[["cases", "population"]].transform("sum")
    cells = table.assign(observed=table["cases"], expected=table["population"] * totals["cases"] / totals["population"])
    truth = cells.groupby(list(keys))[["observed", "expected"]].sum().reset_index()
    pd.testing.assert_frame_equal(found[truth.columns], truth, check_dtype=False, rtol=1e-12)


def split(table):
    return table[table["cases"] > 0].drop(columns="population"), table.drop(columns="cases")


def one_row_each(table):
    return table.loc[table.index.repeat(table["cases"]), ["id", *STRATA]]


def widen(table):
    rows = {}
    for id, sex, age, people in table[["id", *STRATA, "population"]].to_numpy():
        share, spare = divmod(people, len(YEARS[age]))
        rows.setdefault((id, sex), {}).update({year: share + (n < spare) for n, year in enumerate(YEARS[age])})
    wide = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["id", "sex"])
    return wide.assign(**{"All ages": wide.sum(axis=1)}).reset_index()


def with_subtotals(table):
    def total(name, rows):
        return rows.groupby(STRATA, as_index=False)[["population", "cases"]].sum().assign(id=name)

    north, city = table[table["id"] <= "005"], table[table["id"] <= "002"]
    return pd.concat([total("nation", table), total("north", north), total("city", city), table], ignore_index=True)


@pytest.mark.filterwarnings("error")
def test_a_clean_table_keeps_its_area_level_columns(registry):
    table = registry.assign(smoking=registry["id"].astype(int) / 50, noise=np.arange(len(registry)))
    found = run(table.sample(frac=1, random_state=1))
    check(found, registry)
    assert found.columns.tolist() == ["id", "observed", "expected", "smoking"]
    assert found["smoking"].tolist() == [n / 50 for n in range(1, 13)]


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.sampled_from([0.15, 1.0]))
def test_every_shape_gives_the_same_answer(registry, seed, thinning):
    table = registry.assign(cases=np.random.default_rng(seed).binomial(registry["cases"], thinning))
    table = table.sample(frac=1, random_state=seed)
    cases, people = split(table)
    check(run(table), table)
    check(run(cases, populations=people), table)
    check(run(one_row_each(table), cases=None, populations=people), table)
    check(run(cases, populations=widen(table)), table)


def test_exact_ages_are_grouped_to_the_populations_bands(registry):
    cases = one_row_each(registry)
    starts = cases["age"].map({"0-39": 30, "40-64": 40, "65-84": 75, "85+": 93})
    cases["age"] = starts + np.arange(len(cases)) % 10
    check(run(cases, cases=None, populations=split(registry)[1]), registry)


def test_labels_and_ids_may_be_spelled_differently(registry):
    cases, people = split(registry)
    cases = cases.assign(id=cases["id"].astype(int), sex=cases["sex"].str.upper(), age=cases["age"] + " years")
    check(run(cases.rename(columns={"age": "Age "}), populations=people), registry)


def test_by_has_its_own_rates_and_keep_shares_them(registry):
    table = pd.concat([registry.assign(year=9), registry.assign(year=10, cases=registry["cases"] * 2)])
    check(run(table, keep="year"), table, ["id", "year"])
    check(run(table, by="year"), table, ["id", "year"], [*STRATA, "year"])
    check(run(split(table)[0], populations=split(registry)[1], keep="year"), table, ["id", "year"])
    check(run(registry, strata="age"), registry, rates_by=["age"])


def test_supplied_rates_in_every_form(registry):
    cases, people = split(registry)
    counts = registry.groupby(STRATA)[["cases", "population"]].sum()
    rates = counts["cases"] / counts["population"]
    totals = registry.groupby("id", as_index=False)["cases"].sum()
    for reference in (rates, rates.to_dict(), rates.rename("rate").reset_index(), counts.reset_index(), registry):
        check(run(registry, reference=reference), registry)
        check(run(totals, populations=widen(registry), reference=reference), registry)
    assert run(cases, populations=people, reference=rates / 2)["expected"].sum() == pytest.approx(
        totals.cases.sum() / 2
    )
    with pytest.raises(InputError, match="per person"):
        run(registry, reference=rates * 1000)
    with pytest.raises(InputError, match="no value in the reference for female / 0-39"):
        run(registry, reference=rates.iloc[1:])
    with pytest.raises(InputError, match="reference="):
        run(totals, populations=people)
    with pytest.warns(DataNotice, match="blank too"):
        hidden = run(totals.assign(cases=totals["cases"].mask(totals.id == "002")), populations=people, reference=rates)
    assert hidden["observed"].isna().tolist() == [n == 2 for n in range(1, 13)]


def test_subtotals_stay_out_of_the_rates(registry):
    table = with_subtotals(registry)
    shuffled = table.sample(frac=1, random_state=2)
    with pytest.warns(DataNotice, match="nation, north, city"):
        check(run(table), registry)
    check(run(table.iloc[::-1]), registry)
    check(run(split(registry)[0], populations=split(table)[1]), registry)
    check(run(shuffled, areas=registry["id"]), registry)
    with pytest.raises(InputError, match="areas="):
        run(shuffled)


def test_a_district_that_equals_two_others_by_chance_is_kept():
    table = pd.DataFrame({"id": list("aabbccdd"), "age": ["young", "old"] * 4, "cases": [1, 1, 1, 1, 2, 2, 0, 3]})
    table["population"] = [100, 300, 200, 100, 300, 400, 900, 100]
    check(run(table, strata="age"), table, rates_by=["age"])


def test_totals_over_a_stratum_are_left_out(registry):
    persons = registry.groupby(["id", "age"], as_index=False)[["cases", "population"]].sum().assign(sex="Persons")
    table = pd.concat([registry, persons])
    check(run(table), registry)
    with pytest.raises(InputError, match="'persons' beside"):
        run(table, strata="age")


def first_row(table, **values):
    table = table.astype(dict.fromkeys(values, object))
    for column, value in values.items():
        table.loc[table.index[0], column] = value
    return table


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: first_row(t, cases="Suppressed"), "Suppressed.*do not replace it with zero"),
        (lambda t: first_row(t, cases=None), "001 / female / 0-39"),
        (lambda t: first_row(t, cases=-1), r"rows 0 \(-1\)"),
        (lambda t: first_row(t, population=None), "missing in rows 0"),
        (lambda t: first_row(t, age=None), "'age', but it is missing in rows 0"),
        (lambda t: first_row(t, id=" "), "blank in rows 0"),
        (lambda t: first_row(t, cases=2, population=0), "2 fall where the population is zero"),
        (lambda t: first_row(t, age="0-44"), "overlap"),
        (lambda t: t[t["cases"] > 0], "populations="),
        (lambda t: pd.concat([t, t.tail(1)]), "duplicates.*012 / male / 85"),
        (lambda t: t.assign(cases=t.groupby("id")["cases"].transform("sum")), "area totals"),
        (lambda t: pd.concat([t.assign(site="lung"), t.head(9).assign(site="skin")]), "repeated.*site"),
        (lambda t: t.head(0), "no rows"),
    ],
)
def test_faults_in_one_table_are_named(registry, spoil, message):
    with pytest.raises(InputError, match=message):
        run(spoil(registry))


STARTS = {"0-39": 0, "40-64": 40, "65-84": 65, "85+": 85}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c, p: (first_row(c, id="O01"), p), "no population: O01"),
        (lambda c, p: (c.replace({"male": "M"}), p), "sex is one of female, male"),
        (lambda c, p: (first_row(c, age="unknown"), p), "unknown"),
        (lambda c, p: (c.replace({"0-39": "0-44", "40-64": "45-64"}), p), "cross"),
        (lambda c, p: (c.assign(age=c["age"].map(STARTS)), widen(p)), "starts of bands"),
        (lambda c, p: (c, widen(p).drop(columns=50)), "40-64.*partly covered"),
        (lambda c, p: (c.assign(year=1), pd.concat([p.assign(year=1), p.assign(year=2)])), "would include 2"),
        (lambda c, p: (c[c["id"] < "006"].assign(cases=50), p), "outside the registry"),
    ],
)
def test_faults_between_tables_are_named(registry, spoil, message):
    cases, people = spoil(*split(registry))
    with pytest.raises(InputError, match=message):
        run(cases, populations=people)


def test_a_misspelt_id_is_not_taken_for_another_region(registry):
    table = registry.replace({"id": {"003": "OO3"}})
    with pytest.raises(InputError, match="OO3"):
        run(table, areas=registry["id"])
    check(run(table, areas=registry["id"], unmatched="drop"), registry[registry["id"] != "003"])


def test_an_export_that_hides_suppressed_rows_is_refused(registry):
    cases, people = split(registry)
    cases.attrs["omits_suppressed"] = True
    with pytest.raises(InputError, match="suppressed"):
        run(cases, populations=people)


@given(st.integers(0, 99), st.integers(1, 20), st.sampled_from(["{}-{}", "{} to {} years", "Age_{}_{}", "{:02d} - {}"]))
def test_band_labels_are_read(low, width, form):
    assert parse_band(form.format(low, low + width)) == (low, low + width + 1)


def test_pennsylvania(shared):
    table = read_table(shared / "pennsylvania" / "data.csv", id="id")
    cases, people = split(table)
    for found in (run(table, strata=["race", *STRATA]), run(cases, populations=people, strata=["race", *STRATA])):
        assert found["expected"].head(3).tolist() == pytest.approx([69.62730, 1182.42804, 67.61012], abs=1e-5)
        assert (found["observed"].sum(), found["smoking"][0]) == (10279, 0.234)


def test_the_ons_workbook(shared):
    sheet = read_table(shared / "as_found" / "ons_mid2019_population.xls", id="Code", sheet="MYE2 - Persons")
    sheet = sheet.rename(columns={"Code": "id"})
    districts = sheet[~sheet["Geography1"].isin(["Country", "Region", "County", "Metropolitan County"])]
    districts = districts[~districts["Name"].isin(["Inner London", "Outer London"])].set_index("id")
    ages = districts.iloc[:, -91:].to_numpy(dtype=float)
    bands = pd.DataFrame({"0-64": ages[:, :65].sum(1), "65+": ages[:, 65:].sum(1)}, districts.index)
    table = bands.rename_axis(columns="age").stack().rename("population").reset_index()
    assert table["population"].sum() == 66_796_807
    table["cases"] = np.random.default_rng(1).poisson(table["population"] * np.tile([1e-5, 5e-4], len(bands)))
    cases, shuffled = split(table)[0], sheet.sample(frac=1, random_state=1)
    check(run(cases, populations=sheet, strata="age"), table, rates_by=["age"])
    check(run(cases, populations=shuffled, strata="age", areas=districts.index), table, rates_by=["age"])
    with pytest.raises(InputError, match="areas="):
        run(cases, populations=shuffled, strata="age")


@pytest.mark.parametrize(("name", "step"), [("region", 1), ("region", 10), ("003x", 10)])
def test_a_subtotal_that_is_rounded_or_away_from_its_parts_is_refused(registry, name, step):
    parts = registry[registry["id"].between("004", "007")]
    region = parts.groupby(STRATA, as_index=False)[["population", "cases"]].sum().assign(id=name)
    table = pd.concat([registry, region], ignore_index=True)
    table["population"] = (table["population"] / step).round() * step
    with pytest.raises(InputError, match=f"population of {name} is.*areas="):
        run(table)
    check(run(table, areas=registry["id"]), table[table["id"] != name])


@pytest.mark.parametrize("variety", [0, 0.01, 0.3])
def test_large_districts_are_not_taken_for_subtotals(variety):
    generator = np.random.default_rng(4)
    levels = [[f"{n:04d}" for n in range(2000)], ["female", "male"], list(YEARS)]
    table = pd.MultiIndex.from_product(levels, names=["id", *STRATA]).to_frame(index=False)
    people = np.outer(generator.lognormal(8, 1.2, 2000), [4, 3, 2, 0.5] * 2).ravel()
    table["population"] = np.ceil(people * generator.lognormal(0, variety, len(table)))
    table["cases"] = generator.poisson(table["population"] / 1000)
    check(run(table), table)
