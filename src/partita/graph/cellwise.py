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


ADD = Cellwise("+", np.add, operator.add, operator.add, gives="same")
SUBTRACT = Cellwise("-", np.subtract, operator.sub, operator.sub, gives="same")
MULTIPLY = Cellwise("*", np.multiply, operator.mul, operator.mul, gives="same", annihilates=True)
DIVIDE = Cellwise("/", np.true_divide, operator.truediv, operator.truediv, cost=0.75)
POWER = Cellwise("^", _power, scalar=math.pow)
HALF_POWER = Cellwise(
    "half power",
    lambda x: _power(x, 0.5),
    lambda x: x.equals(-math.inf).select(math.inf, x.intrinsic("sqrt") + 0.0),
    cost=1.0,
)
MODULO = Cellwise("%%", np.mod, scalar=operator.mod, gives="same")
FLOOR_DIVIDE = Cellwise(
    "%/%",
    lambda a, b: np.floor(np.true_divide(a, b)),
    lambda a, b: (a / b).intrinsic("floor"),
    _floor_divide,
    gives="same",
    cost=1.0,
)
NEGATE = Cellwise("negate", np.negative, operator.neg, operator.neg, gives="same")
# A column times a row. A product's sum starts from zero, which turns -0 into 0; so does this addition.
OUTER = Cellwise("outer product", lambda a, b: a * b + 0.0, lambda a, b: a * b + 0.0)
MINIMUM = Cellwise("pmin", np.minimum, elementary.minimum, _extreme(min), gives="same")
MAXIMUM = Cellwise("pmax", np.maximum, elementary.maximum, _extreme(max), gives="same")

LESS = _test("<", np.less, operator.lt, operator.lt)
LESS_EQUAL = _test("<=", np.less_equal, operator.le, operator.le)
GREATER = _test(">", np.greater, operator.gt, operator.gt)
GREATER_EQUAL = _test(">=", np.greater_equal, operator.ge, operator.ge)
EQUAL = _test("==", np.equal, Vector.equals, operator.eq)
NOT_EQUAL = _test("!=", np.not_equal, Vector.differs, operator.ne)
AND = _test("&", np.logical_and, lambda a, b: a.differs(0.0) & b.differs(0.0), lambda a, b: bool(a and b))
OR = _test("|", np.logical_or, lambda a, b: a.differs(0.0) | b.differs(0.0), lambda a, b: bool(a or b))
XOR = _test(
    "xor", np.logical_xor, lambda a, b: a.differs(0.0) ^ b.differs(0.0), lambda a, b: bool(a) ^ bool(b)
)
NOT = _test("!", np.logical_not, lambda x: x.equals(0.0), operator.not_)
IS_NAN = _test("is.nan", np.isnan, Vector.is_nan, math.isnan)
IS_INFINITE = _test("is.infinite", np.isinf, lambda x: x.intrinsic("fabs").equals(math.inf), math.isinf)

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

ABS = Cellwise("abs", np.abs, lambda x: x.intrinsic("fabs"), math.fabs)
SIGN = Cellwise("sign", np.sign, elementary.sign)
ROUND = Cellwise("round", _round_half_up, elementary.round_half_up)
FLOOR = Cellwise("floor", np.floor, lambda x: x.intrinsic("floor"), lambda x: math.floor(x) or x * 0.0)
CEIL = Cellwise("ceil", np.ceil, lambda x: x.intrinsic("ceil"), lambda x: math.ceil(x) or x * 0.0)
SQRT = Cellwise("sqrt", np.sqrt, lambda x: x.intrinsic("sqrt"), math.sqrt, cost=1.0)
EXP = Cellwise("exp", np.exp, elementary.exp, math.exp, cost=2.0)
LOG = Cellwise("log", np.log, elementary.log, math.log, cost=3.0)
TANH = Cellwise("tanh", np.tanh, elementary.tanh, math.tanh, cost=3.0)
SIN = Cellwise("sin", np.sin, scalar=math.sin)
COS = Cellwise("cos", np.cos, scalar=math.cos)
TAN = Cellwise("tan", np.tan, scalar=math.tan)
ASIN = Cellwise("asin", np.arcsin, scalar=math.asin)
ACOS = Cellwise("acos", np.arccos, scalar=math.acos)
ATAN = Cellwise("atan", np.arctan, scalar=math.atan)
SINH = Cellwise("sinh", np.sinh, scalar=math.sinh)
COSH = Cellwise("cosh", np.cosh, scalar=math.cosh)

BITWISE_AND = _bitwise("bitwAnd", np.bitwise_and)
BITWISE_OR = _bitwise("bitwOr", np.bitwise_or)
BITWISE_XOR = _bitwise("bitwXor", np.bitwise_xor)
SHIFT_LEFT = _bitwise("bitwShiftL", np.left_shift)
SHIFT_RIGHT = _bitwise("bitwShiftR", np.right_shift)

UNIFORM = Cellwise("uniform", random.uniform, random.uniform_vector, cost=1.0)
HALF_TURN_SINE = Cellwise("half-turn sine", random.sine_of_half_turn, random.sine_of_half_turn, cost=2.0)
POISSON_QUANTILE = Cellwise("poisson quantile", random.poisson_quantile)
