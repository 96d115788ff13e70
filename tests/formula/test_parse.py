import pytest

from spatialbayes.errors import InputError
from spatialbayes.formula.parse import Call, categories_of, columns_of, parse
from spatialbayes.model.terms import KINDS


def test_a_formula_is_split_into_its_parts():
    parts = parse("y ~ a:b + bym2(`area code`, components='inla') + offset(log(e)) + a + iid(year)", KINDS)
    assert [str(term) for term in parts.covariates] == ["1", "a", "a:b"]
    assert parts.calls == [Call("bym2", "area code", {"components": "inla"}), Call("iid", "year", {})]
    assert columns_of(parts.offsets) == ["e"]


def test_columns_that_serve_as_labels_are_known():
    parts = parse("y ~ C(`a b`) + I(c == 2) + I(d > 2) + log(e) + f", KINDS)
    assert categories_of(parts.covariates) == {"a b", "c"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + x", "one '~'"),
        ("y + z ~ x", "one response"),
        ("y ~ x + (1 | g)", r"iid\(group\)"),
        ("y ~ x + (", "Cannot read"),
        ("y ~ x:offset(e)", "multiplies"),
        ("y ~ x:z:bym2(id)", "two factors"),
        ("y ~ bym2(id, 'inla')", "options by name"),
        ("y ~ bym3(id)", "cannot use 'bym3'.*bym2"),
        ("y ~ I(x^2)", r"x\*\*2"),
        ("y ~ print(x)", "cannot use 'print'"),
        ("y ~ np.load(x)", "cannot use 'np.load'"),
        ("y ~ I(x.cumsum())", "cannot use"),
        ("y ~ I([v for v in x])", "cannot use"),
    ],
)
def test_what_is_not_a_model_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text, KINDS)
