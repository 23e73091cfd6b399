"""Operations that work on each cell alone, with rows, columns and scalars broadcast."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from partita.blocks import sparse
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, Shape, shape_text
from partita.graph.operation import Kind, Operation
from partita.kernels import elementary, random
from partita.kernels.ir import Mask, Vector

_NATIVE_FROM_CELLS = 8192  # for fewer, loading LLVM would seldom be repaid

Gives = Literal["double", "boolean", "same", "chosen"]


class Cellwise(Operation):
    """A function of one cell from each operand.

    `native` writes it as vector code; without it, a pass runs `eager` on each tile. `scalar` is a
    quicker form for Python numbers, which may raise where IEEE arithmetic gives NaN or infinity.
    `gives` is the type of a scalar result: "same" keeps ints, and "chosen" is the type of an operand.
    `annihilates` says that a sparse zero makes the result zero, even against NaN.
    """

    def __init__(
        self,
        name: str,
        eager: Callable[..., Any],
        native: Callable[..., Vector] | None = None,
        scalar: Callable[..., Any] | None = None,
        *,
        gives: Gives = "double",
        cost: float = 0.25,
        annihilates: bool = False,
    ) -> None:
        super().__init__(name)
        self.eager = eager
        self.native = native
        self.scalar = scalar
        self.gives = gives
        self.cost = cost if native else 8.0
        self.annihilates = annihilates

    def on_small(self, x: Dense) -> Dense:
        """A function of one operand, outside a pass. NumPy often computes dear ones a cell at a time."""
        if x.size < _NATIVE_FROM_CELLS or self.native is None or self.cost < 2:
            return self.eager(x)
        from partita.kernels.whole import on_array

        return on_array(self.native)(x)

    def on_whole(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        if len(blocks) == 1 and type(blocks[0]) is np.ndarray:
            return self.on_small(blocks[0])
        return self.evaluate(blocks, *parameters)

    def shape(self, shapes: Sequence[Shape], *parameters: Any) -> Shape:
        rows = {shape[0] for shape in shapes} - {1}
        cols = {shape[1] for shape in shapes} - {1}
        if len(rows) > 1 or len(cols) > 1:
            found = " and ".join(map(shape_text, shapes))
            raise PartitaError(
                f"{self.name} cannot combine shapes {found}: they must be equal, "
                "or one must be a row, a column or a single cell that fits the other"
            )
        return (rows.pop() if rows else 1), (cols.pop() if cols else 1)

    def kind(self, shapes: Sequence[Shape]) -> Kind:
        return Kind.ROW_LOCAL

    def aligned(self, shapes: Sequence[Shape], shape: Shape) -> tuple[bool, ...]:
        return tuple([rows == shape[0] for rows, _ in shapes])

    def work(self, widths: Sequence[float], shape: Shape) -> float:
        return self.cost * shape[1]

    def sparse(self, blocks: Sequence[Block], *parameters: Any) -> Block:
        return sparse.map_cells(self.eager, blocks, self.annihilates)


def _test(
    name: str, eager: Callable[..., Any], native: Callable[..., Mask], scalar: Callable[..., bool]
) -> Cellwise:
    """An operation that gives 0 or 1 in a matrix, and a boolean for scalars."""
    return Cellwise(
        name,
        lambda *operands: eager(*operands).astype(np.float64),
        lambda *operands: native(*operands).number(),
        scalar,
        gives="boolean",
    )


def _bitwise(name: str, function: Callable[..., Any]) -> Cellwise:
    def eager(a: Dense, b: Dense) -> Dense:
        whole = function(np.asarray(a).astype(np.int64), np.asarray(b).astype(np.int64))
        return np.where(np.isfinite(a) & np.isfinite(b), whole, np.nan)

    return Cellwise(name, eager, gives="same")


def _round_half_up(x: Dense) -> Dense:
    below = np.floor(x)
    return below + (x - below >= 0.5)


def _if_else(test: Dense, yes: Dense, no: Dense) -> Dense:
    return np.where(test, yes, no).astype(np.float64, copy=False)


def _power(x: Any, exponent: Any) -> Any:
    """NumPy takes a square root for the exponent 0.5, but that differs from the power at -Inf and -0."""
    result = np.power(x, exponent)
    is_half = exponent == 0.5
    if is_half is False or not np.any(is_half) or np.all(x > 0):
        return result
    return np.where(is_half, np.where(x == -math.inf, math.inf, result + 0.0), result)


def _floor_divide(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    return float(math.floor(a / b) or a / b * 0.0)  # a zero keeps the quotient's sign


def _extreme(choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: b if b != b else choose(a, b)


ADD = Cellwise("+", np.add, operator.add, operator.add, gives="same").offered(
    "left right", "The sum, cell by cell."
)
SUBTRACT = Cellwise("-", np.subtract, operator.sub, operator.sub, gives="same").offered(
    "left right", "The difference, cell by cell."
)
MULTIPLY = Cellwise("*", np.multiply, operator.mul, operator.mul, gives="same", annihilates=True).offered(
    "left right", "The product, cell by cell."
)
DIVIDE = Cellwise("/", np.true_divide, operator.truediv, operator.truediv, cost=0.75).offered(
    "left right", "The quotient, cell by cell; always a double."
)
POWER = Cellwise("^", _power, scalar=math.pow).offered(
    "left right", "The power, cell by cell; always a double."
)
HALF_POWER = Cellwise(
    "half power",
    lambda x: _power(x, 0.5),
    lambda x: x.equals(-math.inf).select(math.inf, x.intrinsic("sqrt") + 0.0),
    cost=1.0,
)
MODULO = Cellwise("%%", np.mod, scalar=operator.mod, gives="same").offered(
    "left right", "The remainder, which has the divisor's sign."
)
FLOOR_DIVIDE = Cellwise(
    "%/%",
    lambda a, b: np.floor(np.true_divide(a, b)),
    lambda a, b: (a / b).intrinsic("floor"),
    _floor_divide,
    gives="same",
    cost=1.0,
).offered("left right", "The quotient, rounded down.")
NEGATE = Cellwise("negate", np.negative, operator.neg, operator.neg, gives="same").offered(
    "operand", "The negative.", names="-"
)
# A column times a row. A product's sum starts from zero, which turns -0 into 0; so does this addition.
OUTER = Cellwise("outer product", lambda a, b: a * b + 0.0, lambda a, b: a * b + 0.0)
MINIMUM = Cellwise("pmin", np.minimum, elementary.minimum, _extreme(min), gives="same").offered(
    "x y", "The smaller of the two, or NaN if either is.", names="min pmin"
)
MAXIMUM = Cellwise("pmax", np.maximum, elementary.maximum, _extreme(max), gives="same").offered(
    "x y", "The larger of the two, or NaN if either is.", names="max pmax"
)

LESS = _test("<", np.less, operator.lt, operator.lt).offered("left right", "Whether the left is less.")
LESS_EQUAL = _test("<=", np.less_equal, operator.le, operator.le).offered(
    "left right", "Whether the left is less or equal."
)
GREATER = _test(">", np.greater, operator.gt, operator.gt).offered(
    "left right", "Whether the left is greater."
)
GREATER_EQUAL = _test(">=", np.greater_equal, operator.ge, operator.ge).offered(
    "left right", "Whether the left is greater or equal."
)
EQUAL = _test("==", np.equal, Vector.equals, operator.eq).offered(
    "left right", "Whether the two are equal. NaN equals nothing."
)
NOT_EQUAL = _test("!=", np.not_equal, Vector.differs, operator.ne).offered(
    "left right", "Whether the two differ."
)
COMPARISONS = (LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL)
AND = _test(
    "&", np.logical_and, lambda a, b: a.differs(0.0) & b.differs(0.0), lambda a, b: bool(a and b)
).offered("left right", "Whether both are non-zero. Both sides are evaluated.")
OR = _test(
    "|", np.logical_or, lambda a, b: a.differs(0.0) | b.differs(0.0), lambda a, b: bool(a or b)
).offered("left right", "Whether either is non-zero. Both sides are evaluated.")
XOR = _test(
    "xor", np.logical_xor, lambda a, b: a.differs(0.0) ^ b.differs(0.0), lambda a, b: bool(a) ^ bool(b)
).offered("x y", "Whether exactly one is non-zero.")
NOT = _test("!", np.logical_not, lambda x: x.equals(0.0), operator.not_).offered(
    "operand", "Whether it is zero."
)
IS_NAN = _test("is.nan", np.isnan, Vector.is_nan, math.isnan).offered(
    "x", "Whether it is NaN.", names="is.na is.nan isNA isNaN"
)
IS_INFINITE = _test(
    "is.infinite", np.isinf, lambda x: x.intrinsic("fabs").equals(math.inf), math.isinf
).offered("x", "Whether it is infinite.", names="is.infinite isInf")

IF_ELSE = Cellwise(
    "ifelse",
    _if_else,
    lambda test, yes, no: test.differs(0.0).select(yes, no),
    lambda test, yes, no: yes if test else no,
    gives="chosen",
)
REPLACE = Cellwise(
    "replace",
    lambda x, old, new: np.where((x == old) | (np.isnan(x) & np.isnan(old)), new, x),
    lambda x, old, new: (x.equals(old) | (x.is_nan() & old.is_nan())).select(new, x),
)

ABS = Cellwise("abs", np.abs, lambda x: x.intrinsic("fabs"), math.fabs).offered("x", "The absolute value.")
SIGN = Cellwise("sign", np.sign, elementary.sign).offered("x", "-1, 0 or 1.")
ROUND = Cellwise("round", _round_half_up, elementary.round_half_up).offered(
    "x", "The nearest whole number; halves go up."
)
FLOOR = Cellwise(
    "floor", np.floor, lambda x: x.intrinsic("floor"), lambda x: math.floor(x) or x * 0.0
).offered("x", "The whole number at or below.")
CEIL = Cellwise("ceil", np.ceil, lambda x: x.intrinsic("ceil"), lambda x: math.ceil(x) or x * 0.0).offered(
    "x", "The whole number at or above.", names="ceil ceiling"
)
SQRT = Cellwise("sqrt", np.sqrt, lambda x: x.intrinsic("sqrt"), math.sqrt, cost=1.0).offered(
    "x", "The square root."
)
EXP = Cellwise("exp", np.exp, elementary.exp, math.exp, cost=2.0).offered("x", "The exponential.")
LOG = Cellwise("log", np.log, elementary.log, math.log, cost=3.0).offered("x", "The natural logarithm.")
TANH = Cellwise("tanh", np.tanh, elementary.tanh, math.tanh, cost=3.0).offered("x", "The hyperbolic tangent.")
SIN = Cellwise("sin", np.sin, scalar=math.sin).offered("x", "The sine.")
COS = Cellwise("cos", np.cos, scalar=math.cos).offered("x", "The cosine.")
TAN = Cellwise("tan", np.tan, scalar=math.tan).offered("x", "The tangent.")
ASIN = Cellwise("asin", np.arcsin, scalar=math.asin).offered("x", "The arc sine.")
ACOS = Cellwise("acos", np.arccos, scalar=math.acos).offered("x", "The arc cosine.")
ATAN = Cellwise("atan", np.arctan, scalar=math.atan).offered("x", "The arc tangent.")
SINH = Cellwise("sinh", np.sinh, scalar=math.sinh).offered("x", "The hyperbolic sine.")
COSH = Cellwise("cosh", np.cosh, scalar=math.cosh).offered("x", "The hyperbolic cosine.")

BITWISE_AND = _bitwise("bitwAnd", np.bitwise_and).offered("x y", "The bits set in both.")
BITWISE_OR = _bitwise("bitwOr", np.bitwise_or).offered("x y", "The bits set in either.")
BITWISE_XOR = _bitwise("bitwXor", np.bitwise_xor).offered("x y", "The bits set in exactly one.")
SHIFT_LEFT = _bitwise("bitwShiftL", np.left_shift).offered("x y", "x shifted left by y bits.")
SHIFT_RIGHT = _bitwise("bitwShiftR", np.right_shift).offered("x y", "x shifted right by y bits.")

UNIFORM = Cellwise("uniform", random.uniform, random.uniform_vector, cost=1.0)
HALF_TURN_SINE = Cellwise("half-turn sine", random.sine_of_half_turn, random.sine_of_half_turn, cost=2.0)
POISSON_QUANTILE = Cellwise("poisson quantile", random.poisson_quantile)
