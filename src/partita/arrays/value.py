"""The matrix that Python programs hold."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from partita.algebra import Algebra, LazyMatrix, LazyScalar, is_matrix
from partita.algebra.outputs import Convertible
from partita.arrays import formulas, subscripts
from partita.arrays.listing import pending_work, value_html
from partita.arrays.operands import (
    as_row,
    for_broadcast,
    from_frame,
    is_flat,
    is_number,
    is_operand,
    plain,
    snapshot,
)
from partita.arrays.ufuncs import operation_of
from partita.arrays.workspace import Workspace, current, for_frame, for_value
from partita.blocks.matrices import Block, Shape, is_sparse, shape_text
from partita.engines.choice import frame_package
from partita.graph import aggregates, cellwise as ops
from partita.graph.aggregates import AXES, Axis, Summary
from partita.graph.operation import Operation
from partita.graph.products import MATMUL
from partita.graph.structure import CBIND, RBIND, TRANSPOSE

if TYPE_CHECKING:
    from partita.dataset.runtime import Runtime
    from partita.plan.plans import Plan

Result = TypeVar("Result")

_SHOWN_CELLS = 1000


def gather(operands: Sequence[Any]) -> tuple[Workspace, list[list[Any]]]:
    """The workspace of the first matrix on a cluster, or else of the first; and each value there, boxed.

    A box is opened only during the workspace's turn, since another thread may be assigning to it.
    """
    workspace = None
    for operand in operands:
        if isinstance(operand, matrix) and (workspace is None or operand._workspace.on_cluster):
            workspace = operand._workspace
            if workspace.on_cluster:
                break
    workspace = workspace or current()
    return workspace, [_box_in(workspace, operand) for operand in operands]


def _box_in(workspace: Workspace, operand: Any) -> list[Any]:
    is_native = isinstance(operand, matrix) and operand._workspace is workspace
    return operand._box if is_native else [plain(operand)]


def derive(formula: Callable[..., Any], settings: Sequence[Any], *operands: Any) -> matrix:
    """The matrix `formula(algebra, *settings, *values)`, where the values are those of `operands`."""
    workspace, boxes = gather(operands)
    return workspace.run(_result, workspace, partial(formula, workspace.algebra, *settings), boxes)


def apply(op: Operation, *operands: Any) -> matrix:
    workspace, boxes = gather(operands)
    return workspace.run(_result, workspace, workspace.function(op), boxes)


def _result(
    algebra: Algebra, workspace: Workspace, function: Callable[..., Any], boxes: list[list[Any]]
) -> matrix:
    value = function(*[box[0] for box in boxes])
    if type(value) is float:
        value = np.array(value, ndmin=2)
    elif type(value) is LazyScalar:
        value = LazyMatrix(value.node, algebra.graph.held)
    if not workspace.lazy:
        algebra.force(value)
    result = matrix.__new__(matrix)
    result._hold(workspace, value)
    return result


def by_cell(function: np.ufunc | ops.Cellwise, *operands: Any) -> matrix:
    op = operation_of(function) if isinstance(function, np.ufunc) else function
    assert op is not None
    return apply(op, *for_broadcast(operands))


def product(left: Any, right: Any) -> matrix:
    if is_number(left) or is_number(right):
        raise TypeError("@ multiplies two matrices; for a number, use *")
    return apply(MATMUL, as_row(left), right)


def checked_axis(axis: Any) -> Axis:
    if axis is None:
        return None
    if operator.index(axis) not in (-2, -1, 0, 1):
        raise ValueError(f"axis must be None, 0 (down the columns) or 1 (along the rows), not {axis}")
    return operator.index(axis) % 2


def _unary(function: np.ufunc | ops.Cellwise) -> Callable[[matrix], matrix]:
    return lambda self: by_cell(function, self)


def _binary(function: np.ufunc) -> Callable[[matrix, Any], matrix]:
    return lambda self, other: by_cell(function, self, other)


def _operator(function: np.ufunc, reflected: bool = False) -> Callable[[matrix, Any], matrix]:
    op = operation_of(function) or MATMUL

    def method(self: matrix, other: Any) -> matrix:
        left, right = (other, self) if reflected else (self, other)
        if type(other) is matrix or (type(other) in (float, int) and op is not MATMUL):
            return apply(op, left, right)  # what a loop on small matrices does most
        if not is_operand(other):
            return NotImplemented
        return product(left, right) if op is MATMUL else by_cell(function, left, right)

    return method


class matrix(Convertible):
    """A 2-D matrix of doubles. Work on large ones waits until a value is needed, and is then fused.

    `data` is a NumPy array, a pandas frame or series, a SciPy sparse matrix, a script's result, or a frame
    of Spark or Dask, which stays on its engine. It is copied. `copy=False` shares row-major doubles instead,
    on the promise that the caller will not change them while this matrix, or any computed from it, is in use.
    """

    __slots__ = ("__weakref__", "_box", "_shape", "_workspace")
    __pandas_priority__ = 5000  # above a data frame's, so that `frame + m` comes here
    __hash__ = None  # type: ignore[assignment]

    ndim = 2
    dtype = np.dtype(np.float64)

    def __init__(self, data: Any, *, copy: bool = True) -> None:
        workspace = for_frame(data) if frame_package(data) else current()
        if frame_package(data):
            self._hold(workspace, from_frame(workspace.algebra.runtime, data))
        elif isinstance(data, matrix) and data._workspace is workspace:
            data._inspect(lambda _, value: self._hold(workspace, value))
        else:
            value = snapshot(data, copy)
            self._hold(for_value(value), value)

    def _hold(self, workspace: Workspace, value: Any) -> None:
        self._workspace = workspace
        self._shape: Shape = value.shape
        self._box = [value]  # the algebra writes in place when this box is an array's only holder

    def __del__(self) -> None:
        box = getattr(self, "_box", None)
        if box and type(box[0]) is LazyMatrix:
            self._workspace.discard(box)

    def _inspect(self, action: Callable[[Algebra, Any], Result]) -> Result:
        return self._workspace.run(lambda algebra: action(algebra, self._box[0]))

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def size(self) -> int:
        return self._shape[0] * self._shape[1]

    def __len__(self) -> int:
        return self._shape[0]

    # Getting values out

    def __partita_block__(self) -> Any:
        return self._inspect(_stored)

    def _whole(self) -> Block:
        """The shared block, gathered within the budget."""
        return self._inspect(Algebra.local)

    def _own_runtime(self) -> Runtime:
        return self._workspace.algebra.runtime

    def eval(self) -> matrix:
        """Compute it now."""
        self._inspect(Algebra.force)
        return self

    def toPandas(self) -> Any:
        """A data frame with the columns C0, C1, ..."""
        import pandas

        return pandas.DataFrame(self.toNumPy(), columns=[f"C{j}" for j in range(self._shape[1])], copy=False)

    def save(self, file: str | os.PathLike[str], format: str | None = None, **options: Any) -> None:
        """Write it as DML's `write` does. With no `format` the extension decides, or else it is CSV."""
        from partita.dataset.files import write_value

        write_value(self.__partita_block__(), file, "csv", format=format, **options)

    def item(self) -> float:
        """The number in a 1 x 1 matrix."""
        if self._shape != (1, 1):
            raise TypeError(f"only a 1 x 1 matrix is a number, and this one is {shape_text(self._shape)}")
        return float(self._whole()[0, 0])

    def __float__(self) -> float:
        return self.item()

    def __int__(self) -> int:
        return int(self.item())

    def __round__(self, digits: int | None = None) -> float:
        return round(self.item(), digits)

    def __bool__(self) -> bool:
        if self._shape != (1, 1):
            raise ValueError(f"a {shape_text(self._shape)} matrix is not true or false; use any() or all()")
        return bool(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __str__(self) -> str:
        block = self._whole()
        return repr(self) if is_sparse(block) else str(block)

    def __repr__(self) -> str:
        """Shows the pending work, and does none of it."""
        return self._inspect(_described)

    def _repr_html_(self) -> str:
        return self._inspect(value_html)

    def explain(self) -> Plan:
        """Compute it now, and give the plan of the work that was pending."""
        return self._inspect(Algebra.explained)

    def print_ast(self) -> None:
        print(self._inspect(lambda algebra, value: pending_work(algebra, [value])))

    def copy(self) -> matrix:
        """An equal matrix. The cells are shared until one of the two is assigned to."""
        return derive(lambda _, value: value, (), self)

    __copy__ = __pos__ = copy

    def __deepcopy__(self, memo: Any) -> matrix:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return matrix, (self._whole(),)

    def astype(self, dtype: Any) -> matrix:
        """Changes nothing: the cells are always doubles."""
        return self.copy()

    # NumPy's protocols

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """A copy, or with `copy=False` a read-only view."""
        if self._workspace.refuses_conversion:
            raise RuntimeError("a matrix was converted to an array, and debug_array_conversion is on")
        if copy is not False:
            return np.asarray(self.toNumPy(), dtype)
        block = self._whole()
        if is_sparse(block):
            raise ValueError("a sparse matrix cannot become an array without a copy")
        view = block.view()
        view.flags.writeable = False
        return np.asarray(view, dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        from partita.arrays.protocols import call_ufunc

        return call_ufunc(ufunc, method, operands, options)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        from partita.arrays.protocols import call_function

        return call_function(function, arguments, options)

    # Subscripts and shape

    def __getitem__(self, key: Any) -> matrix:
        return derive(subscripts.read, subscripts.selections(key, self._shape), self)

    def __setitem__(self, key: Any, value: Any) -> None:
        rows, cols = subscripts.selections(key, self._shape)
        if not (isinstance(rows, range) and isinstance(cols, range)):
            raise TypeError("only integers and slices can be assigned to; for a mask, use np.where")
        source = _box_in(self._workspace, value if len(cols) == 1 and is_flat(value) else as_row(value))
        self._workspace.run(subscripts.write, self._box, rows, cols, source)

    def __iter__(self) -> Iterator[matrix]:
        return (self[row, :] for row in range(self._shape[0]))

    def transpose(self) -> matrix:
        return apply(TRANSPOSE, self)

    @property
    def T(self) -> matrix:
        return self.transpose()

    def reshape(self, *shape: Any) -> matrix:
        """The same cells, row by row, in another shape. One extent may be -1, and a lone one is a column."""
        extents = tuple(map(operator.index, np.ravel(shape)))
        if len(extents) not in (1, 2):
            raise ValueError(f"a matrix has two dimensions, not {len(extents)}")
        return derive(formulas.reshape, [(*extents, 1)[:2]], self)

    def hstack(self, other: Any) -> matrix:
        return apply(CBIND, self, other)

    def vstack(self, other: Any) -> matrix:
        return apply(RBIND, self, other if self._shape[1] == 1 else as_row(other))

    def remove_empty(self, axis: int) -> matrix:
        """Without the rows (axis 0) or the columns (axis 1) that hold only zeros."""
        if axis is None:
            raise ValueError("axis must be 0 to drop rows or 1 to drop columns")
        return derive(formulas.without_empty, [checked_axis(axis)], self)

    def zeros_like(self) -> matrix:
        return derive(lambda algebra, _: algebra.fill(0.0, *self._shape), (), self)

    def ones_like(self) -> matrix:
        return derive(lambda algebra, _: algebra.fill(1.0, *self._shape), (), self)

    # Summaries. Axis 0 runs down the columns and gives a row; None gives a 1 x 1 matrix.

    def _summary(self, family: Sequence[Summary], axis: Axis) -> matrix:
        return apply(family[AXES.index(checked_axis(axis))], self)

    def sum(self, axis: Axis = None) -> matrix:
        return self._summary(aggregates.SUMS, axis)

    def prod(self, axis: Axis = None) -> matrix:
        return self._summary(aggregates.PRODS, axis)

    def mean(self, axis: Axis = None) -> matrix:
        return self._summary(aggregates.MEANS, axis)

    def var(self, axis: Axis = None, *, ddof: float = 1) -> matrix:
        """The variance, divided by n - `ddof`."""
        if ddof == 1:
            return self._summary(aggregates.VARS, axis)
        return derive(formulas.variance, (checked_axis(axis), ddof), self)

    def sd(self, axis: Axis = None, *, ddof: float = 1) -> matrix:
        return self.var(axis, ddof=ddof).sqrt()

    def std(self, axis: Axis = None, *, ddof: float = 0) -> matrix:
        """NumPy's standard deviation, which unlike `sd` divides by n."""
        return self.sd(axis, ddof=ddof)

    def moment(self, moment: int = 1, axis: Axis = None) -> matrix:
        """The mean, `var`, or from the third on the mean of that power of the distances from the mean."""
        if operator.index(moment) < 1:
            raise ValueError(f"moment must be 1 or more, not {moment}")
        if moment <= 2:
            return self.mean(axis) if moment == 1 else self.var(axis)
        return derive(formulas.central_moment, (int(moment), checked_axis(axis)), self)

    def min(self, other: Any = None, axis: Axis = None) -> matrix:
        """The smallest cell along an axis, or cell by cell the smaller of this and `other`."""
        return self._extreme(aggregates.MINS, other, axis)

    def max(self, other: Any = None, axis: Axis = None) -> matrix:
        """The largest cell along an axis, or cell by cell the larger of this and `other`."""
        return self._extreme(aggregates.MAXS, other, axis)

    def _extreme(self, family: Sequence[aggregates.Aggregate], other: Any, axis: Axis) -> matrix:
        if other is not None and axis is not None:
            raise ValueError("give another operand or an axis, not both")
        return self._summary(family, axis) if other is None else by_cell(family[0].combine, self, other)

    def argmin(self, axis: Axis = None) -> matrix:
        return derive(formulas.first_position, (aggregates.MINS, checked_axis(axis)), self)

    def argmax(self, axis: Axis = None) -> matrix:
        return derive(formulas.first_position, (aggregates.MAXS, checked_axis(axis)), self)

    def any(self, axis: Axis = None) -> matrix:
        return by_cell(ops.NOT_EQUAL, self, 0.0).sum(axis) > 0

    def all(self, axis: Axis = None) -> matrix:
        cells = aggregates.count(self._shape, checked_axis(axis))
        return by_cell(ops.NOT_EQUAL, self, 0.0).sum(axis) >= cells

    def cumsum(self, axis: Axis = None) -> matrix:
        """Running sums along an axis, or with none, a column of those of all cells, row by row."""
        return derive(formulas.running_sum, [checked_axis(axis)], self)

    def trace(self) -> matrix:
        return derive(formulas.trace, (), self)

    # Arithmetic

    def dot(self, other: Any) -> matrix:
        return self * other if is_number(other) else product(self, other)

    def log(self, y: Any = None) -> matrix:
        """The natural logarithm, or that to the base `y`."""
        if y is None:
            return by_cell(ops.LOG, self)
        return derive(formulas.log_to_base, (), *for_broadcast([self, y]))

    def square(self) -> matrix:
        return self * self

    def reciprocal(self) -> matrix:
        return 1.0 / self

    def ldexp(self, other: Any) -> matrix:
        """This times 2 to the power of `other`."""
        return derive(formulas.times_power_of_two, (), *for_broadcast([self, other]))

    def replace(self, pattern: float, replacement: float) -> matrix:
        """With `replacement` in each cell that equals `pattern`. A pattern of NaN matches NaN."""
        return by_cell(ops.REPLACE, self, pattern, replacement)

    def clip(self, min: Any = None, max: Any = None) -> matrix:
        raised = self.copy() if min is None else self.max(min)
        return raised if max is None else raised.min(max)

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _operator(np.floor_divide, True)
    __mod__, __rmod__ = _operator(np.mod), _operator(np.mod, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __matmul__, __rmatmul__ = _operator(np.matmul), _operator(np.matmul, True)
    __and__, __rand__ = _operator(np.logical_and), _operator(np.logical_and, True)
    __or__, __ror__ = _operator(np.logical_or), _operator(np.logical_or, True)
    __xor__, __rxor__ = _operator(np.logical_xor), _operator(np.logical_xor, True)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)  # type: ignore[assignment]

    negative = __neg__ = _unary(np.negative)
    abs = __abs__ = _unary(np.abs)
    logical_not = __invert__ = _unary(np.logical_not)
    round = _unary(ops.ROUND)
    floor = _unary(np.floor)
    ceil = ceiling = _unary(np.ceil)
    sign = _unary(np.sign)
    sqrt = _unary(np.sqrt)
    exp = _unary(np.exp)
    exp2 = _unary(np.exp2)
    expm1 = _unary(np.expm1)
    log2 = _unary(np.log2)
    log10 = _unary(np.log10)
    log1p = _unary(np.log1p)
    sin = _unary(np.sin)
    cos = _unary(np.cos)
    tan = _unary(np.tan)
    sinh = _unary(np.sinh)
    cosh = _unary(np.cosh)
    tanh = _unary(np.tanh)
    asin = arcsin = _unary(np.arcsin)
    acos = arccos = _unary(np.arccos)
    atan = arctan = _unary(np.arctan)
    rad2deg = _unary(np.rad2deg)
    deg2rad = _unary(np.deg2rad)
    mod = remainder = _binary(np.mod)
    logaddexp = _binary(np.logaddexp)
    logaddexp2 = _binary(np.logaddexp2)


def _stored(algebra: Algebra, value: Any) -> Any:
    return value.node.value if algebra.lives_on_engine(value) else algebra.local(value)


def _described(algebra: Algebra, value: Any) -> str:
    block: Any = value.node.value if isinstance(value, LazyMatrix) else value
    size = shape_text(value.shape)
    if block is None:
        return f"matrix({size}), pending:\n{pending_work(algebra, [value])}"
    if not is_matrix(block):
        return f"matrix({size}, in {block.parts.count} partitions on {block.engine})"
    if is_sparse(block):
        return f"matrix({size}, sparse, {block.nnz:,} non-zeros)"
    if block.size > _SHOWN_CELLS or not block.size:
        return f"matrix({size})"
    return f"matrix({np.array2string(block, separator=', ', prefix='matrix(')})"
