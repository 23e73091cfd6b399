"""Vector forms of functions that processors lack. `exp` and `log` are within one unit in the last place."""

from __future__ import annotations

import math
from collections.abc import Sequence

from partita.kernels.ir import Vector

# ln 2 in two parts. The first has 32 significant bits, so its product with an exponent is exact.
_LN2_HIGH = float.fromhex("0x1.62e42feep-1")
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
# Adding this rounds to a whole number, which then stands in the low bits.
_ROUNDER = 1.5 * 2**52
_BIAS = 1023
_ONE = _BIAS << 52
_ROOT_OF_HALF = 0x3FE6A09E667F3BCD


def minimum(a: Vector, b: Vector) -> Vector:
    return ((a < b) | a.is_nan()).select(a, b)


def maximum(a: Vector, b: Vector) -> Vector:
    return ((a > b) | a.is_nan()).select(a, b)


def round_half_up(x: Vector) -> Vector:
    below = x.intrinsic("floor")
    return below + (x - below >= 0.5).number()


def sign(x: Vector) -> Vector:
    return x.is_nan().select(x, (x > 0.0).number() - (x < 0.0).number())


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """Horner's rule on the even and the odd terms apart, which halves the chain of dependent steps."""
    square = x * x
    halves = []
    for terms in (coefficients[0::2], coefficients[1::2]):
        total = x.function.vector(terms[-1])
        for term in reversed(terms[:-1]):
            total = total.times_plus(square, term)
        halves.append(total)
    return halves[1].times_plus(x, halves[0])


def _clamp(x: Vector, low: float, high: float) -> Vector:
    x = (x < low).select(low, x)
    return (x > high).select(high, x)


def _power_of_two(rounded: Vector) -> Vector:
    """2^k, given k + _ROUNDER."""
    return ((rounded.bits() + _BIAS) << 52).doubles()


def _split_exponential(x: Vector) -> tuple[Vector, Vector]:
    """(k, p) such that exp(x) = 2^k (1 + p)."""
    k = x.times_plus(1 / math.log(2), _ROUNDER) - _ROUNDER
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x))
    series = _polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])
    return k, (r * r).times_plus(series, r)


def exp(x: Vector) -> Vector:
    k, p = _split_exponential(_clamp(x, -746.0, 710.0))
    # Scaling in two steps reaches the subnormal numbers and infinity.
    half = k.times_plus(0.5, _ROUNDER)
    rest = k - (half - _ROUNDER) + _ROUNDER
    return (p + 1.0) * _power_of_two(half) * _power_of_two(rest)


def tanh(x: Vector) -> Vector:
    k, p = _split_exponential(_clamp(x.intrinsic("fabs") * 2.0, 0.0, 40.0))
    scale = _power_of_two(k + _ROUNDER)
    exp_minus_one = p.times_plus(scale, scale - 1.0)
    return (exp_minus_one / (exp_minus_one + 2.0)).intrinsic("copysign", x)


def log(x: Vector) -> Vector:
    subnormal = x < 2.0**-1022
    # The shift splits x into 2^k m with m between the roots of 1/2 and 2.
    shifted = subnormal.select(x * 2.0**54, x).bits() + (_ONE - _ROOT_OF_HALF)
    biased = ((shifted >> 52) | ((_BIAS + 52) << 52)).doubles()
    k = biased - subnormal.select(2.0**52 + _BIAS + 54, 2.0**52 + _BIAS)
    f = ((shifted & (2**52 - 1)) + _ROOT_OF_HALF).doubles() - 1.0
    # log(1 + f) = 2 atanh(s), arranged so that f, which is exact, is added last.
    s = f / (f + 2.0)
    z = s * s
    half_square = f * f * 0.5
    series = z.times_plus(_polynomial(z, [2 / (2 * n + 3) for n in range(11)]), half_square)
    result = k.times_plus(_LN2_HIGH, f - (half_square - s.times_plus(series, k * _LN2_LOW)))
    special = x.equals(0.0).select(-math.inf, (x < 0.0).select(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).select(result, special)
