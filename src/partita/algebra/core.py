"""Applying operations: at once to small values, and as nodes of the graph to large ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from partita.algebra import generators, indexing, sparse_results
from partita.algebra.loops import ColumnReads, Growth
from partita.algebra.scalars import apply_to_scalars
from partita.algebra.shortcuts import shortcut
from partita.algebra.values import Lazy, LazyMatrix, LazyScalar, Matrix, Number, is_matrix
from partita.blocks.errors import PartitaError, Position
from partita.blocks.locks import kept_property
from partita.blocks.matrices import Block, Dense, is_sparse, shape_text, to_dense
from partita.blocks.room import check_dense
from partita.dataset.runtime import Runtime
from partita.graph.aggregates import Summary
from partita.graph.cellwise import Cellwise
from partita.graph.nodes import Graph, Node
from partita.graph.operation import Operation, Parameters
from partita.graph.structure import RBIND, Bind
from partita.traffic import measure_traffic

if TYPE_CHECKING:
    from partita.dataset.matrix import PartitionedMatrix
    from partita.plan.planner import Planner
    from partita.plan.plans import Plan
    from partita.plan.report import Report

# A loop that never asks for a value must not grow the graph, or keep old matrices alive, without end.
_DEEPEST = 48
_MOST_SOURCES = 12

_NUMBERS = (float, int, bool)


class Algebra:
    """The operations of one run. Enter it, so that IEEE's NaN and infinity raise no NumPy warnings."""

    def __init__(
        self,
        runtime: Runtime,
        report: Report | None = None,
        locate: Callable[[], Position | None] = lambda: None,
    ) -> None:
        self.runtime = runtime
        self.report = report
        self.locate = locate
        self.graph = Graph(runtime.lazy_cells)
        self._explaining = report is not None and report.explain
        self.eager_cells = (
            -1 if self._explaining else runtime.lazy_cells
        )  # up to here, shortcuts may skip the report
        self._functions: dict[Operation, Callable[..., Any]] = {}

    def __enter__(self) -> Self:
        self._quiet = np.errstate(all="ignore")
        self._quiet.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._quiet.__exit__(*exception)
        self.graph.clear()
        self._functions.clear()
        for helper in ("planner", "growth", "column_reads"):
            vars(self).pop(helper, None)

    @kept_property
    def growth(self) -> Growth:
        return Growth(self.runtime)

    @kept_property
    def column_reads(self) -> ColumnReads:
        return ColumnReads(self.runtime)

    @kept_property
    def planner(self) -> Planner:
        from partita.plan.planner import Planner  # scripts on small data never load it

        return Planner(self.graph, self.runtime, self.report)

    def function(self, op: Operation, otherwise: Callable[..., Any] | None = None) -> Callable[..., Any]:
        """`op` as a quick function. Operands of a type that it does not take go to `otherwise`."""
        general = partial(self._apply, op, otherwise, ())
        return general if self._explaining else shortcut(op, general, self.eager_cells)

    def apply(self, op: Operation, *operands: Any, parameters: Parameters = ()) -> Any:
        if isinstance(op, Bind) and (grown := self._grown(op, operands)) is not None:
            return grown
        if isinstance(op, Bind) and all(type(operand) is np.ndarray for operand in operands):
            rows, cols = op.shape([operand.shape for operand in operands])
            # A node for each piece of a long list would cost more than the copy.
            many = len(operands) > _MOST_SOURCES and not self._explaining
            if rows * cols <= self.eager_cells or (many and self.runtime.stays_on_driver(8 * rows * cols)):
                return op.eager(*operands)
        elif not parameters and isinstance(op, Cellwise | Summary):
            if op not in self._functions:
                self._functions[op] = self.function(op)
            return self._functions[op](*operands)
        return self._apply(op, None, parameters, *operands)

    def _grown(self, op: Bind, operands: tuple[Any, ...]) -> Block | None:
        """A few rows or columns joined to a computed matrix, which a loop does without copying that."""
        first, *more = operands
        if not all(map(is_matrix, operands)):
            return None
        shape = op.shape([operand.shape for operand in operands])
        if op is not RBIND and not self.growth.keeps_widening(first, shape, self.graph.has_read(first)):
            return None
        if isinstance(first, LazyMatrix):
            first = first.node.value
        if is_sparse(first):
            size = sum(self.node(operand).bytes for operand in operands)
            suits = op is RBIND and self.growth.suits_sparse(first, shape, size)
        else:
            suits = type(first) is np.ndarray and self.growth.suits(first, shape)
        if not suits:
            return None
        self.force(*more)
        blocks = [self.local(operand) for operand in more]
        if is_sparse(first):
            return self.growth.below_sparse(first, blocks, shape)
        return None if any(map(is_sparse, blocks)) else self.growth.appended(first, blocks, shape)

    def _apply(
        self, op: Operation, otherwise: Callable[..., Any] | None, parameters: Parameters, *operands: Any
    ) -> Any:
        cellwise = isinstance(op, Cellwise)
        matrices = sum(map(is_matrix, operands))
        if matrices < len(operands):
            numbers = sum(type(value) in _NUMBERS or type(value) is LazyScalar for value in operands)
            if not cellwise or matrices + numbers < len(operands):
                if otherwise is None:
                    raise PartitaError(f"{op.name} needs {'numbers or ' * cellwise}matrices")
                return otherwise(*operands)
        if not matrices and isinstance(op, Cellwise):
            values = [self._known(operand) for operand in operands]
            if op.gives not in ("double", "same") or LazyScalar not in map(type, values):
                self.force(*values)
                return apply_to_scalars(op, *map(self.scalar, values))
        result = self.matrix_result(op, operands, parameters)
        gives_scalar = (cellwise and not matrices) or (isinstance(op, Summary) and op.axis is None)
        return self.cell(result) if gives_scalar else result

    def matrix_result(self, op: Operation, operands: tuple[Any, ...], parameters: Parameters = ()) -> Matrix:
        """Apply `op` to checked operands; a scalar counts as a 1 x 1 matrix."""
        values = [self._known(operand) for operand in operands]
        shapes = [(1, 1) if type(value) in _NUMBERS else value.shape for value in values]
        shape = op.shape(shapes, *parameters)
        sizes = [rows * cols for rows, cols in (shape, *shapes)]
        lazy = max(sizes) > self.graph.lazy_cells or any(isinstance(value, Lazy) for value in values)
        if lazy and min(sizes) > 0:
            inputs = tuple(map(self.node, values))
            if any(node.is_sparse for node in inputs):
                return sparse_results.apply(self, op, inputs, parameters)
            return self.defer(op, inputs, parameters)
        check_dense(shape)
        self.force(*values)
        if self.report is not None and self._explaining:
            self.report.ran_directly(self.locate(), op, shapes, shape)
        blocks = [np.full((1, 1), float(v)) if type(v) in _NUMBERS else self.local(v) for v in values]
        return op.on_whole(blocks, *parameters)

    def defer(
        self, op: Operation, inputs: tuple[Node, ...], parameters: Parameters, pattern: Node | None = None
    ) -> Matrix:
        """The pending result. With a `pattern`, it is sparse and has no cells but that matrix's."""
        node = self.graph.apply(op, inputs, parameters)
        if node.value is None:
            generators.check_extents(*node.shape)
            node.pattern = node.pattern or pattern
            node.position = node.position or self.locate()
            # A small result that feeds large work ends a round: each step of a loop then has the same plan.
            small = [operand for operand in inputs if operand.value is None and not operand.large]
            if small and (node.large or any(operand.large for operand in inputs)):
                self.planner.compute(small)
                node.depth = 1 + max(operand.depth for operand in inputs)
                if tiny := {
                    x: self.graph.block(x.value) for x in small if self.graph.knows_by_content(x.value)
                }:
                    return self.defer(op, tuple(tiny.get(x, x) for x in inputs), parameters, pattern)
            if node.depth > _DEEPEST or len(node.sources) > _MOST_SOURCES:
                self.planner.compute([node])
        return self._known(LazyMatrix(node, self.graph.held))

    def _known(self, value: Any) -> Any:
        """The plain value of a handle that has been computed, unless it belongs with large matrices."""
        if isinstance(value, Lazy) and (block := value.node.value) is not None:
            if type(value) is LazyScalar:
                if value.node.is_partitioned:
                    block = self.planner.placement.whole(value.node)
                return float(block[0, 0])
            if not value.node.large:
                return block
        return value

    def node(self, value: Matrix | Number) -> Node:
        if isinstance(value, Lazy):
            return value.node
        return self.graph.scalar(value) if isinstance(value, _NUMBERS) else self.graph.block(value)

    def force(self, *values: Any) -> None:
        """Compute the lazy ones among `values` together, so that they share passes."""
        pending = [value.node for value in values if isinstance(value, Lazy) and value.node.value is None]
        if pending:
            self.planner.compute(pending)

    def explained(self, value: Any) -> Plan:
        """`force`, by a planner of its own, which records what it does."""
        from partita.plan.planner import Planner
        from partita.plan.report import Report

        report = Report(explain=True)
        with measure_traffic() as traffic:
            Planner(self.graph, self.runtime, report).compute([value.node] if isinstance(value, Lazy) else [])
        return report.plan(traffic)

    def finish(self) -> None:
        """Compute the small results that are still held, as a clock must before it is read."""
        pending = [node for node in self.graph.held.copy().values() if node.value is None and not node.large]
        if pending:
            self.planner.compute(pending)

    def local(self, matrix: Matrix | LazyScalar) -> Block:
        """The block of a matrix, gathered within the budget. It may be shared: do not change it."""
        if not isinstance(matrix, Lazy):
            return matrix
        node = matrix.node
        while node.value is None and node.op.is_view:
            (node,) = node.inputs
        if node.value is None and node.large and not node.is_sparse:  # refused before it fills the disk
            self._check_fits_dense(matrix.shape)
        self.force(matrix)
        return self.planner.placement.whole(matrix.node) if matrix.node.is_partitioned else matrix.node.value

    def computed(self, matrix: Matrix) -> Matrix:
        """The matrix with nothing pending: a block, unless it lives on the engine. Any algebra can use it."""
        return matrix if self.lives_on_engine(matrix) else self.local(matrix)

    def lives_on_engine(self, matrix: Matrix) -> bool:
        """Computes the matrix, and says whether `partitioned` is then a better way to it than `local`."""
        self.force(matrix)
        return isinstance(matrix, LazyMatrix) and matrix.node.is_partitioned

    def partitioned(self, matrix: Matrix, beside: PartitionedMatrix | None = None) -> PartitionedMatrix:
        """The matrix on the engine, with its rows `beside` those of another if one is given."""
        self.force(matrix)
        return self.planner.placement.partitioned(self.node(matrix), beside.bounds if beside else None)

    def dense(self, matrix: Matrix) -> Dense:
        block = self.local(matrix)
        if type(block) is not np.ndarray:
            self._check_fits_dense(block.shape)
        return to_dense(block)

    def _check_fits_dense(self, shape: tuple[int, int]) -> None:
        self.runtime.check_fits(8 * shape[0] * shape[1], f"a {shape_text(shape)} matrix")

    def scalar(self, value: Any) -> Any:
        """A lazy scalar's number; any other value as it is."""
        return float(self.local(value)[0, 0]) if type(value) is LazyScalar else value

    def cell(self, matrix: Matrix) -> float | LazyScalar:
        """The number in a 1 x 1 matrix."""
        if isinstance(matrix, LazyMatrix):
            return self._known(LazyScalar(matrix.node, self.graph.held))
        return float(matrix[0, 0])

    def release(self, matrix: Matrix) -> Block | PartitionedMatrix:
        """A matrix that outlives the run: computed, and copied if it is a view of a borrowed input."""
        if self.lives_on_engine(matrix):
            return self.node(matrix).value
        block = self.local(matrix)
        cells: Any = block.data if is_sparse(block) else block
        return block if cells.flags.writeable else block.copy()

    fill = generators.fill
    sequence = generators.sequence
    random = generators.random
    slice = indexing.read
    assign = indexing.write
