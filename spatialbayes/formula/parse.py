"""Formula text, split into its response, covariates, offsets and random terms."""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from formulaic import Formula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from spatialbayes.errors import InputError, listing
from spatialbayes.formula.functions import CONTRASTS, FUNCTIONS, NUMPY_FUNCTIONS

_PLAIN_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)


@dataclass(frozen=True)
class Call:
    """A random term, such as ``bym2(code, components="inla")``."""

    kind: str
    column: str
    options: dict[str, Any]

    @property
    def by(self) -> str | None:
        return self.options.get("by")

    @property
    def name(self) -> str:
        return f"{self.kind}({self.column}, by={self.by})" if self.by else f"{self.kind}({self.column})"


@dataclass(frozen=True)
class Product:
    """One call, two multiplied together, or one times the covariate whose slope it lets vary."""

    name: str
    calls: list[Call]
    slope: str | None = None


@dataclass(frozen=True)
class Parts:
    text: str
    response: Term
    covariates: list[Term]  # the intercept among them
    offsets: list[Term]
    products: list[Product]

    @property
    def calls(self) -> list[Call]:
        return [call for product in self.products for call in product.calls]

    @property
    def groupings(self) -> list[str]:
        """The columns whose values are the random terms' levels."""
        return list(dict.fromkeys(name for call in self.calls for name in (call.column, call.by) if name))

    def as_typed(self, name: str) -> str:
        """Undo formulaic's respacing, so that ``I(aff / 10)`` is called what the user called it."""
        for factor in (factor for term in [self.response, *self.covariates] for factor in term.factors):
            if factor.eval_method is Factor.EvalMethod.PYTHON:
                letters = ["['\"]" if letter in "'\"" else re.escape(letter) for letter in factor.expr if letter != " "]
                if typed := re.search(r"\s*".join(letters), self.text):
                    name = name.replace(factor.expr, typed[0])
        return name


def parse(text: str, kinds: Collection[str]) -> Parts:
    """Split ``text``, taking calls of the functions named in ``kinds`` as random terms."""
    example = "such as 'cases ~ deprivation + bym2(code)'"
    if not isinstance(text, str) or text.count("~") != 1:
        raise InputError(f"A formula is text with the response before one '~', {example}, not {text!r}.")
    if re.search(r"\(\s*1\s*\|", text):
        raise InputError("Write a group effect as iid(group) instead of (1 | group).")
    try:
        formula = Formula(text, _ordering="none")
    except (FormulaicError, SyntaxError) as error:
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()[0]
        raise InputError(
            f"Cannot read the formula {text!r}: {reason} Put unusual column names in `backticks`."
        ) from None
    if isinstance(formula.lhs, tuple) or isinstance(formula.rhs, tuple) or len(formula.lhs) != 1:
        raise InputError(f"A formula has one response and no '|', {example}, not {text!r}.")

    parts = Parts(text, formula.lhs[0], [], [], [])
    for term in formula.rhs:
        heads = [_function_name(factor) for factor in term.factors]
        if len(heads) > 1 and "offset" in heads:
            raise InputError(f"{term} multiplies an offset. Add it with '+'.")
        if any(head in kinds for head in heads):
            parts.products.append(_read_product(term, parts, kinds))
        elif heads[0] == "offset":
            parts.offsets.append(term)
        elif term not in parts.covariates:
            parts.covariates.append(term)
    parts.covariates.sort(key=lambda term: term.degree)
    columns_of([parts.response, *parts.covariates, *parts.offsets], kinds)
    return parts


def _read_product(term: Term, parts: Parts, kinds: Collection[str]) -> Product:
    """A varying slope also adds its covariate to ``parts``."""
    if len(term.factors) > 2:
        raise InputError(f"A product has two factors, unlike {term}. For a copy of it for each group, use by=.")
    calls, names, slope = [], [], None
    for factor in term.factors:
        if _function_name(factor) in kinds:
            calls.append(_read_call(factor))
            names.append(calls[-1].name)
        else:
            parts.covariates.extend({Term([factor])}.difference(parts.covariates))
            names.append(slope := parts.as_typed(factor.expr))
    return Product(":".join(names), calls, slope)


def _syntax(factor: Factor) -> tuple[ast.Expression, dict[str, str]]:
    """A factor's syntax tree, and the column that each stand-in for a back-quoted name means."""
    names: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        names[key := f"_quoted_{len(names)}"] = match[1]
        return key

    return ast.parse(re.sub(r"`([^`]*)`", stand_in, factor.expr), mode="eval"), names


def _function_name(factor: Factor) -> str | None:
    if factor.eval_method is not Factor.EvalMethod.PYTHON:
        return None
    body = _syntax(factor)[0].body
    return body.func.id if isinstance(body, ast.Call) and isinstance(body.func, ast.Name) else None


def _read_call(factor: Factor) -> Call:
    tree, quoted = _syntax(factor)

    def name_of(node: ast.expr) -> str:
        return str(node.value) if isinstance(node, ast.Constant) else quoted.get(ast.unparse(node), ast.unparse(node))

    match tree.body:
        case ast.Call(ast.Name(kind), [ast.Name() | ast.Attribute() as column], keywords) if all(
            isinstance(keyword.value, ast.Constant) or keyword.arg == "by" for keyword in keywords
        ):
            options = {
                str(each.arg): (name_of if each.arg == "by" else ast.literal_eval)(each.value) for each in keywords
            }
            return Call(kind, name_of(column), options)
    raise InputError(
        f'A term takes one column name, then options by name, as in bym2(code, components="inla"), not {factor.expr}.'
    )


def _is_known_function(node: ast.expr) -> bool:
    match node:
        case ast.Name(name):
            return name in FUNCTIONS
        case ast.Attribute(ast.Name("np"), name):
            return name in NUMPY_FUNCTIONS
        case ast.Attribute(ast.Name("contr"), name):
            return name in CONTRASTS
    return False


def _names_in(node: ast.AST, kinds: Collection[str]) -> list[str]:
    """The columns that an expression reads. Refuses anything but arithmetic and known functions."""
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Name):
        return [] if node.id in {"Treatment", "Poly", "Sum", "Helmert", "Diff"} else [node.id]
    if isinstance(node, ast.BitXor):
        raise InputError("Write a power with **, as in I(x**2): inside a function, ^ is Python's bitwise operator.")
    if isinstance(node, ast.Attribute) and _is_known_function(node):
        return []
    if isinstance(node, ast.Call) and _is_known_function(node.func):
        children.remove(node.func)
    elif not isinstance(node, _PLAIN_SYNTAX):
        culprit = ast.unparse(node.func if isinstance(node, ast.Call) else node)
        terms = f"The terms, each added with '+', are {listing(kinds)}. " if kinds else ""
        raise InputError(
            f"A formula cannot use {culprit!r}. {terms}Covariates may use arithmetic, NumPy's elementwise functions, "
            "log, sqrt, I, C, center, scale, poly and bs. Make anything else a column first, and put a column name "
            "with a dot in `backticks`."
        )
    return [name for child in children for name in _names_in(child, kinds)]


def columns_of(terms: Collection[Term], kinds: Collection[str] = ()) -> list[str]:
    """The names of the columns that these terms read."""
    names = []
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method is Factor.EvalMethod.LOOKUP:
            names.append(factor.expr)
        elif factor.eval_method is Factor.EvalMethod.PYTHON:
            tree, quoted = _syntax(factor)
            names += [quoted.get(name, name) for name in _names_in(tree, kinds)]
    return list(dict.fromkeys(names))


def _treats_as_labels(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("C" | "hashed")) | ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()]):
            return True
    return False


def categories_of(terms: Collection[Term]) -> set[str]:
    """The columns whose values these terms take as labels, even if they are numbers: ``C(x)`` or ``I(x == 2)``."""
    names = set()
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method is Factor.EvalMethod.PYTHON:
            tree, quoted = _syntax(factor)
            for node in filter(_treats_as_labels, ast.walk(tree)):
                names |= {quoted.get(name, name) for name in _names_in(node, ())}
    return names
