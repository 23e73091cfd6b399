"""Cumulative probabilities and their inverses. Each tail has its own formula, so small ones keep digits."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.spelling import scalar_text


class Distribution(NamedTuple):
    """`defaults` has None for a parameter that must be given. Each function takes them after its value."""

    defaults: dict[str, float | None]
    below: Callable[..., Any]
    above: Callable[..., Any]
    with_below: Callable[..., Any]
    with_above: Callable[..., Any]


@cache
def _distributions() -> dict[str, Distribution]:
    from scipy import special

    return {
        "normal": Distribution(
            {"mean": 0.0, "sd": 1.0},
            lambda x, mean, sd: special.ndtr((x - mean) / sd),
            lambda x, mean, sd: special.ndtr((mean - x) / sd),
            lambda p, mean, sd: mean + sd * special.ndtri(p),
            lambda p, mean, sd: mean - sd * special.ndtri(p),
        ),
        "exp": Distribution(
            {"rate": 1.0},
            lambda x, rate: -np.expm1(-rate * np.maximum(x, 0.0)),
            lambda x, rate: np.exp(-rate * np.maximum(x, 0.0)),
            lambda p, rate: -np.log1p(-p) / rate,
            lambda p, rate: 0.0 - np.log(p) / rate,
        ),
        "chisq": Distribution(
            {"df": None},
            lambda x, df: special.chdtr(df, np.maximum(x, 0.0)),
            lambda x, df: special.chdtrc(df, np.maximum(x, 0.0)),
            lambda p, df: 2 * special.gammaincinv(df / 2, p),
            lambda p, df: 2 * special.gammainccinv(df / 2, p),
        ),
        "f": Distribution(
            {"df1": None, "df2": None},
            lambda x, df1, df2: special.fdtr(df1, df2, np.maximum(x, 0.0)),
            lambda x, df1, df2: special.fdtrc(df1, df2, np.maximum(x, 0.0)),
            lambda p, df1, df2: special.fdtri(df1, df2, p),
            lambda p, df1, df2: 1 / special.fdtri(df2, df1, p),
        ),
        "t": Distribution(
            {"df": None},
            lambda x, df: special.stdtr(df, x),
            lambda x, df: special.stdtr(df, -x),
            lambda p, df: np.copysign(special.stdtrit(df, p), p - 0.5),
            lambda p, df: np.copysign(special.stdtrit(df, p), 0.5 - p),
        ),
    }


def _resolved(name: str, given: dict[str, float]) -> tuple[Distribution, list[float]]:
    known = _distributions()
    if name.lower() not in known:
        raise PartitaError(f"dist must be one of {', '.join(known)}, not {name!r}")
    distribution = known[name.lower()]
    for unknown in given.keys() - distribution.defaults.keys():
        takes = " and ".join(distribution.defaults)
        raise PartitaError(f"the {name} distribution has no parameter '{unknown}'; it takes {takes}")
    parameters = []
    for parameter, default in distribution.defaults.items():
        value = given.get(parameter, default)
        if value is None:
            raise PartitaError(f"the {name} distribution needs the argument '{parameter}'")
        if parameter != "mean" and value <= 0:
            raise PartitaError(f"{parameter} must be above 0, not {scalar_text(value)}")
        parameters.append(value)
    return distribution, parameters


def probability(name: str, x: Any, lower_tail: bool, given: dict[str, float]) -> Any:
    distribution, parameters = _resolved(name, given)
    return (distribution.below if lower_tail else distribution.above)(x, *parameters)


def quantile(name: str, p: Any, lower_tail: bool, given: dict[str, float]) -> Any:
    distribution, parameters = _resolved(name, given)
    outside = np.extract((p < 0) | (p > 1), p)
    if len(outside):
        raise PartitaError(f"a probability must be from 0 to 1, not {scalar_text(float(outside[0]))}")
    return (distribution.with_below if lower_tail else distribution.with_above)(p, *parameters)
