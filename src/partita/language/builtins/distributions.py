"""Probability distributions, of a number or of each cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from partita.blocks.matrices import Dense
from partita.language.builtins.placing import by_rows
from partita.language.builtins.registry import builtin
from partita.language.kinds import DOUBLE, MATRIX, Kind
from partita.numerics import distributions


def _like_target(arguments: Sequence[Kind]) -> Kind:
    flags = arguments[0].flags
    return Kind(flags & MATRIX | (DOUBLE if flags & ~MATRIX else 0))


def _evaluate(
    target: Dense | float, function: Callable[..., Any], dist: str, lower_tail: bool, /, **given: float
) -> Dense | float:
    result = function(dist, target, lower_tail, given)
    return float(result) if isinstance(target, float) else result


@builtin("cdf", kind=_like_target)
@by_rows("target")
def cdf(target: Dense | float, dist: str, lower__tail: bool = True, /, **parameters: float) -> Dense | float:
    """P(X <= target), for "normal" (mean, sd), "exp" (rate), "chisq" (df), "f" (df1, df2) or "t" (df)."""
    return _evaluate(target, distributions.probability, dist, lower__tail, **parameters)


@builtin("icdf", "invcdf", kind=_like_target)
@by_rows("target")
def icdf(target: Dense | float, dist: str, lower__tail: bool = True, /, **parameters: float) -> Dense | float:
    """The value whose `cdf` is `target`."""
    return _evaluate(target, distributions.quantile, dist, lower__tail, **parameters)


@builtin("pnorm", kind=_like_target)
@by_rows("target")
def pnorm(
    target: Dense | float, mean: float = 0.0, sd: float = 1.0, lower__tail: bool = True
) -> Dense | float:
    """The normal distribution's cumulative probability."""
    return _evaluate(target, distributions.probability, "normal", lower__tail, mean=mean, sd=sd)


@builtin("qnorm", kind=_like_target)
@by_rows("target")
def qnorm(
    target: Dense | float, mean: float = 0.0, sd: float = 1.0, lower__tail: bool = True
) -> Dense | float:
    """The normal distribution's quantile."""
    return _evaluate(target, distributions.quantile, "normal", lower__tail, mean=mean, sd=sd)


@builtin("pexp", kind=_like_target)
@by_rows("target")
def pexp(target: Dense | float, rate: float = 1.0, lower__tail: bool = True) -> Dense | float:
    """The exponential distribution's cumulative probability."""
    return _evaluate(target, distributions.probability, "exp", lower__tail, rate=rate)


@builtin("qexp", kind=_like_target)
@by_rows("target")
def qexp(target: Dense | float, rate: float = 1.0, lower__tail: bool = True) -> Dense | float:
    """The exponential distribution's quantile."""
    return _evaluate(target, distributions.quantile, "exp", lower__tail, rate=rate)


@builtin("pchisq", kind=_like_target)
@by_rows("target")
def pchisq(target: Dense | float, df: float, lower__tail: bool = True) -> Dense | float:
    """The chi-squared distribution's cumulative probability."""
    return _evaluate(target, distributions.probability, "chisq", lower__tail, df=df)


@builtin("qchisq", kind=_like_target)
@by_rows("target")
def qchisq(target: Dense | float, df: float, lower__tail: bool = True) -> Dense | float:
    """The chi-squared distribution's quantile."""
    return _evaluate(target, distributions.quantile, "chisq", lower__tail, df=df)


@builtin("pf", kind=_like_target)
@by_rows("target")
def pf(target: Dense | float, df1: float, df2: float, lower__tail: bool = True) -> Dense | float:
    """The F distribution's cumulative probability."""
    return _evaluate(target, distributions.probability, "f", lower__tail, df1=df1, df2=df2)


@builtin("qf", kind=_like_target)
@by_rows("target")
def qf(target: Dense | float, df1: float, df2: float, lower__tail: bool = True) -> Dense | float:
    """The F distribution's quantile."""
    return _evaluate(target, distributions.quantile, "f", lower__tail, df1=df1, df2=df2)


@builtin("pt", kind=_like_target)
@by_rows("target")
def pt(target: Dense | float, df: float, lower__tail: bool = True) -> Dense | float:
    """The t distribution's cumulative probability."""
    return _evaluate(target, distributions.probability, "t", lower__tail, df=df)


@builtin("qt", kind=_like_target)
@by_rows("target")
def qt(target: Dense | float, df: float, lower__tail: bool = True) -> Dense | float:
    """The t distribution's quantile."""
    return _evaluate(target, distributions.quantile, "t", lower__tail, df=df)
