"""What the first pass of a linear model learns of the columns, and how later passes drop large offsets."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from partita.blocks.matrices import Dense, is_sparse
from partita.dataset.rows import Part
from partita.ml.facts import Facts, FirstPass
from partita.ml.moments import (
    Moments,
    Scatter,
    merged_spreads,
    moments_of,
    proves_finite,
    scatter_of,
    shifted,
)

# Of the columns' squares in a diagonal preconditioner. Where the penalty alone bends the objective, as in
# most directions of wide data, it is best left even.
DIAGONAL_SHARE = 0.1
_LARGE_OFFSET = 16  # standard deviations
_ROUNDING = 4 * np.finfo(float).eps
_TILE_CELLS = 1 << 19


class Spread(NamedTuple):
    """Of the features, and then of any targets. `products` is None if the data is too wide for them."""

    weight: float
    mean: Dense
    squares: Dense
    products: Dense | None

    @classmethod
    def of(cls, seen: Scatter | Moments) -> Spread:
        """A column that varies only by rounding counts as constant."""
        narrow = isinstance(seen, Scatter)
        weight, squares = float(np.max(seen.weight)), seen[2].diagonal() if narrow else seen[2]
        if not np.isfinite(squares).all():
            raise ValueError("the data is so large that its squares overflow; scale it down")
        varies = squares >= weight * (_ROUNDING * seen.mean) ** 2  # both underflow for a tiny target
        products = None if not narrow else seen[2] if varies.all() else seen[2] * np.outer(varies, varies)
        return cls(weight, seen.mean, squares * varies, products)

    def first(self, width: int) -> Spread:
        products = None if self.products is None else self.products[:width, :width]
        return Spread(self.weight, self.mean[:width], self.squares[:width], products)

    def shift(self) -> Dense | None:
        """The means that would cancel digits, and 0 for the others. Sparse columns of that kind are full."""
        large = self.weight * self.mean**2 > _LARGE_OFFSET**2 * self.squares
        return self.mean * large if large.any() else None

    def about(self, centred: bool) -> Dense:
        """The products about the mean, or about zero."""
        assert self.products is not None
        return self.products if centred else self.products + self.weight * np.outer(self.mean, self.mean)


def spread_pass(widest: int, targets: bool) -> FirstPass:
    """It has no other setting, so all the candidates of a search share it."""
    return FirstPass(partial(_seen, widest, targets), merged_spreads, proves_finite)


def feature_spread(facts: Facts) -> Spread:
    return Spread.of(facts.partial).first(facts.width)


def target_unit(facts: Facts) -> float:
    """The size of a typical error before any fit. The first pass must have seen the targets."""
    spread = Spread.of(facts.partial)
    return float(np.sqrt(spread.squares[-1] / spread.weight) or abs(spread.mean[-1]) or 1)


def targets_of(part: Part) -> Dense:
    """The numbers to predict, in two dimensions."""
    return part.y if part.y.ndim == 2 else part.y[:, None]


def tiles(X: Any, shift: Dense | None, outputs: int = 1) -> Any:
    """Pairs of a slice and its shifted rows, which are still in cache when they are read again."""
    rows, width = X.shape
    height = rows if is_sparse(X) else max(64, _TILE_CELLS // (width + 8 * outputs))
    for start in range(0, rows, max(1, height)):
        span = slice(start, start + height)
        yield span, shifted(X if height >= rows else X[span], shift)


def added(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _seen(widest: int, targets: bool, part: Part) -> Scatter | Moments:
    extra = targets_of(part) if targets else None
    if part.X.shape[1] <= widest:
        return scatter_of(part.X, part.weights, extra)
    own = moments_of(part.X, part.weights)
    if extra is None:
        return own
    return Moments(*map(np.concatenate, zip(own, moments_of(extra, part.weights), strict=True)))
