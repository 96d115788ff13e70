"""Series, products, slopes and copies, written densely from their definitions. Nothing here uses the package.

A Kronecker product over cells is an elementwise product over rows. Rows marked ``is_new`` are kept from the fit, so
they have no say in a constraint or in a covariate's standardisation.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import stats

from tests.posterior.terms import Term, area_term, group_term

FLAT_VARIANCE = 1000.0  # of a trend per step, in squared standard errors: the data here leave under a thousandth of it


def fitted(table):
    return ~table.is_new.to_numpy() if "is_new" in table else np.ones(len(table), dtype=bool)


def _steps(table, step):
    return np.round((table.year - table.year[fitted(table)].min()).to_numpy() / step).astype(int)


def _series(kind, names, parts, step, *options):
    text = ", ".join(["year", *options, *[f"step={step}"] * (step != 1)])
    return Term(f"{kind}({text})", tuple(f"{kind}(year).{name}" for name in names), parts)


def walk(order, step=1, keeps_trend=True):
    """Summed innovations, less their least-squares polynomial over the fitted periods."""

    def parts(neighbours, table, sigma):
        steps = _steps(table, step)
        steps -= steps.min()
        known, length = np.unique(steps[fitted(table)]), steps.max() + 1
        paths, powers = np.linalg.matrix_power(np.tri(length), order), np.vander(np.arange(length), order)
        paths = (paths - powers @ np.linalg.pinv(powers[known]) @ paths[known])[steps]
        trend = (steps - known.mean()) * (table.se[fitted(table)].median() if order == 2 and keeps_trend else 0)
        return {"series": sigma**2 * (paths @ paths.T) + FLAT_VARIANCE * np.outer(trend, trend)}

    return _series(f"rw{order}", ["sigma"], parts, step)


def autoregression(stationary=True, step=1):
    def parts(neighbours, table, sigma, rho):
        steps = _steps(table, step)
        if stationary:
            return {"series": sigma**2 * rho ** np.abs(steps[:, None] - steps)}
        paths = np.tril(rho ** np.abs(np.subtract.outer(*[np.arange(steps.max() + 1)] * 2)))[:, steps]
        return {"series": sigma**2 * paths @ paths.mT}

    return _series("ar1", ["sigma", "rho"], parts, step, *["stationary=False"] * (not stationary))


def _own_names(term):
    return [name.rsplit(".", 1)[1] for name in term.parameters]


def _multiplied(term, text, name, own_names, weights):
    """``weights(neighbours, table, *values)`` is the other factor, and takes the values after the term's own."""
    count = len(term.parameters)

    def parts(neighbours, table, *values):
        factor = weights(neighbours, table, *values[count:])
        return {key: part * factor for key, part in term.parts(neighbours, table, *values[:count]).items()}

    names = [f"{term.name}:{name}.{own}" for own in (*_own_names(term), *own_names)]
    return Term(f"{term.text}:{text}", tuple(names), parts)


def _at_unit_sigma(term):
    def parts(neighbours, table, *values):
        return term.parts(neighbours, table, np.ones((1, 1, 1)), *values)

    return replace(term, parameters=term.parameters[1:], parts=parts)


def product(first, second):
    def weights(*arguments):
        return sum(_at_unit_sigma(second).parts(*arguments).values())

    return _multiplied(first, second.text, second.name, _own_names(second)[1:], weights)


def slope(term, column="x"):
    def weights(neighbours, table):
        known = table[column][fitted(table) & (table.y.notna() if "y" in table else True)]
        scores = (table[column] - known.mean()) / known.std()
        return np.outer(scores, scores)

    return _multiplied(term, column, column, [], weights)


def copies(term, levels):
    """By ``disease``, which goes in the first factor's brackets."""

    def parts(neighbours, table, *values):
        result, count = {}, len(term.parameters)
        for place, level in enumerate(levels):
            own = term.parts(neighbours, table, *values[place * count : (place + 1) * count])
            result[level] = sum(own.values()) * np.outer(*[table.disease == level] * 2)
        return result

    def marked(text):
        return text.replace(")", ", by=disease)", 1)

    names = [f"{marked(name)}[{level}]" for level in levels for name in term.parameters]
    return Term(marked(term.text), tuple(names), parts)


def _by_disease(table, levels, matrices):
    places = [levels.index(level) for level in table.disease]
    return matrices[:, *np.ix_(places, places)]


def _correlation_matrices(correlations, size):
    matrices, (rows, columns) = np.ones((len(correlations), size, size)), np.triu_indices(size, 1)
    matrices[:, rows, columns] = matrices[:, columns, rows] = correlations
    return matrices


def inverse_wishart(df, scale, shares):
    """From uniform shares, a level at a time: its regression on the earlier ones, and the variance that is left."""
    result, shares = np.zeros((len(shares), *scale.shape)), iter(shares.T)
    for level in range(len(scale)):
        spread, cross = np.linalg.inv(scale[:level, :level]), scale[:level, level]
        left = (scale[level, level] - cross @ spread @ cross) / stats.chi2.ppf(
            next(shares), df - len(scale) + level + 1
        )
        normals = stats.norm.ppf(np.reshape([next(shares) for _ in range(level)], (level, len(left))).T)
        slopes = spread @ cross + np.sqrt(left)[:, None] * normals @ np.linalg.cholesky(spread).T
        result[:, level, :level] = result[:, :level, level] = np.matvec(result[:, :level, :level], slopes)
        result[:, level, level] = left + np.vecdot(result[:, level, :level], slopes)
    return result


def correlated(term, levels):
    size = len(levels)
    own = [*(f"sigma[{level}]" for level in levels), *(f"corr[{a},{b}]" for a, b in combinations(levels, 2))]

    def weights(neighbours, table, *values):
        values = np.hstack(np.broadcast_arrays(*values))
        sigmas = values[:, :size]
        return _by_disease(table, levels, _correlation_matrices(values[:, size:, 0], size) * sigmas * sigmas.mT)

    def joint(prior, shares, values):
        if prior is None:  # LKJ(1) is uniform over the matrices that are positive definite
            correlations = 2 * shares[:, size:] - 1
            is_valid = np.linalg.eigvalsh(_correlation_matrices(correlations, size))[:, 0] > 0
            return np.hstack([values[:, :size], np.where(is_valid[:, None], correlations, np.nan)])
        scale = np.array(prior.scale) if np.ndim(prior.scale) else prior.scale * np.eye(size)
        matrices = inverse_wishart(prior.df, scale, shares)
        sigmas = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        return np.hstack([sigmas, (matrices / sigmas[:, None] / sigmas[..., None])[:, *np.triu_indices(size, 1)]])

    whole = _multiplied(_at_unit_sigma(term), *["correlated(disease)"] * 2, own, weights)
    return replace(whole, joined=whole.parameters[-len(own) :], joint=joint)


def shared(term, levels):
    def weights(neighbours, table, *values):
        loadings = np.hstack(values)
        return _by_disease(table, levels, loadings * loadings.mT)

    def joint(prior, shares, values):
        logs, sd = stats.norm.ppf(shares), prior.sd_log if prior else 5.9**-0.5
        return np.exp(sd * (logs - logs.mean(axis=1, keepdims=True)) / np.sqrt(1 - 1 / len(levels)))

    whole = _multiplied(term, *["shared(disease)"] * 2, [f"loading[{level}]" for level in levels], weights)
    return replace(whole, joined=whole.parameters[-len(levels) :], joint=joint)


TWO, THREE = ("lung", "oral"), ("lung", "oral", "skin")
ICAR, BYM2, LEROUX, IID = map(area_term, ["icar", "bym2", "leroux", "iid"])
YEARS, RW1, RW2, RW2_FACTOR = group_term("year"), walk(1), walk(2), walk(2, keeps_trend=False)
AR1, STARTED = autoregression(), autoregression(stationary=False)
INTERACTIONS = [product(space, time) for space in (IID, ICAR) for time in (YEARS, RW1)]
