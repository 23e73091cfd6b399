"""What the iterations of a `parfor` share, and whether they depend on each other."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from partita.blocks.errors import PartitaError, Position
from partita.language.kinds import INT, MATRIX
from partita.language.signatures import did_you_mean
from partita.language.syntax import (
    Assign,
    Call,
    Chain,
    For,
    Index,
    IndexAssign,
    Link,
    Literal,
    Statement,
    Subscript,
    Variable,
    assigned_by,
    own_expressions,
    reads,
    statements_in,
    subexpressions,
)
from partita.language.translation.inference import Inference
from partita.language.translation.liveness import Liveness

OPTIONS = (
    "check",
    "datapartitioner",
    "log",
    "mode",
    "opt",
    "par",
    "profile",
    "resultmerge",
    "taskpartitioner",
    "tasksize",
)
_SIZES = ("nrow", "ncol", "length")


class Order(enum.Enum):
    ANY = "the iterations are proven independent, so a plain loop and threads give the same result"
    SEQUENTIAL = "nothing is proven either way, so it is a plain loop"
    ISOLATED = "nothing is proven but check=0 vouches, so each iteration starts from the old values"


class Sharing(NamedTuple):
    """The variables that cross the edge of a loop's body."""

    order: Order
    fault: PartitaError | None
    inputs: set[str]  # whose values or sizes an iteration may read before it assigns them
    updated: set[str]  # changed only by subscript or by `+=`
    seen: set[str]  # updated, and their cells are read too
    results: set[str]  # assigned whole, and used after the loop
    older: set[str]  # the results that are also assigned above the loop


def find_sharings(block: list[Statement], inference: Inference, kept: Collection[str]) -> dict[int, Sharing]:
    """By the `id` of each parfor in a body that has been followed, and that ends needing what is `kept`."""
    statements = list(statements_in(block))
    loops = [statement for statement in statements if isinstance(statement, For) and statement.parallel]
    if not loops:
        return {}
    names = {*kept, *reads(e for statement in statements for e in own_expressions(statement))}
    liveness = Liveness(block, names, kept, inference.skipped, inference.mentions)
    return {id(loop): _sharing(loop, inference, liveness) for loop in loops}


def _sharing(loop: For, inference: Inference, liveness: Liveness) -> Sharing:
    analysis = _Analysis(loop, inference, liveness)
    check = loop.options.get("check")
    checked = check is None or (isinstance(check, Literal) and bool(check.value))
    fault = next(_unknown_options(loop), None)
    if checked and fault is None and (found := next(analysis.dependencies(), None)):
        position, reason = found
        message = f"the iterations of this parfor depend on each other: {reason}; use for, or add check=0"
        fault = PartitaError(message, position)
    order = Order.ANY if analysis.is_independent() else Order.SEQUENTIAL if checked else Order.ISOLATED
    unread = {name for name in analysis.updated if not analysis.reads[name]}
    return Sharing(
        order,
        fault,
        liveness.exposed_in_loop(loop) - unread,
        analysis.updated,
        analysis.seen,
        analysis.results,
        analysis.results & analysis.older,
    )


def _unknown_options(loop: For) -> Iterator[PartitaError]:
    for option, value in loop.options.items():
        if option not in OPTIONS:
            hint = did_you_mean(option, OPTIONS)
            yield PartitaError(f"parfor has no option '{option}'{hint}", value.position)


def updated_by(statement: Statement) -> str | None:
    """The variable that the statement changes by subscript or by `+=`."""
    if isinstance(statement, IndexAssign):
        return statement.variable.name
    return statement.targets[0] if isinstance(statement, Assign) and statement.accumulates else None


class _Place(NamedTuple):
    """A subscript that is one row or column: `offset`, plus the counter if it `moves`."""

    moves: bool
    offset: int


class _Analysis:
    def __init__(self, loop: For, inference: Inference, liveness: Liveness) -> None:
        self.loop = loop
        self.inference = inference
        self.statements = [s for s in statements_in(loop.body) if id(s) not in inference.skipped]
        self.replaced = {n for s in self.statements if not updated_by(s) for n in assigned_by(s)}
        changed = {name for name in map(updated_by, self.statements) if name}
        counter = inference.counters[id(loop)]
        self.counts = counter.within(INT) and loop.variable not in self.replaced | changed
        self.replaced.add(loop.variable)
        self.updated = changed - self.replaced
        self.older = inference.defined_above[id(loop)] - {loop.variable}
        self.carried = self.replaced & liveness.exposed_in_loop(loop)
        self.results = self.replaced & liveness.live_after[id(loop)]

        own = [e for statement in self.statements for e in own_expressions(statement)]
        targets = {id(s.place) for s in self.statements if isinstance(s, IndexAssign)}
        self.reads = Counter(reads(own)) - Counter(filter(None, map(updated_by, self.statements)))
        self.whole_reads = self.reads.copy()
        self.part_reads: dict[str, list[Index]] = {name: [] for name in self.updated}
        for expression in subexpressions(own):
            match expression:
                case Index(target=Variable(name=name)) if name in self.updated:
                    if id(expression) not in targets:
                        self.part_reads[name].append(expression)
                        self.whole_reads[name] -= 1
                case Call(function=function, arguments=[Variable(name=name)]) if function in _SIZES:
                    self.whole_reads[name] -= inference.is_native(expression)
        self.seen = {name for name in self.updated if self.whole_reads[name] or self.part_reads[name]}

    def is_independent(self) -> bool:
        if self.carried or self.results & self.older:
            return False
        return all(self._stays_apart(s) for s in self.statements if updated_by(s) in self.seen)

    def _stays_apart(self, write: Statement) -> bool:
        """Whether no iteration can read what this statement writes in another."""
        if not isinstance(write, IndexAssign) or self.whole_reads[write.variable.name]:
            return False
        return all(
            any(
                ours and theirs and ours.moves == theirs.moves == (ours.offset == theirs.offset)
                for ours, theirs in zip(self._places(write.place), self._places(read), strict=True)
            )
            for read in self.part_reads[write.variable.name]
        )

    def dependencies(self) -> Iterator[tuple[Position, str]]:
        """Only the certain ones: refusing a loop that is right would be worse than running it in order."""
        for statement in self.statements:
            name = updated_by(statement)
            if name not in self.updated:
                for name in self.older.intersection(assigned_by(statement)):
                    if name in self.carried:
                        yield statement.position, f"each needs the '{name}' of the one before"
                    elif name in self.results:
                        yield statement.position, f"all assign '{name}', which is used after the loop"
            elif self.whole_reads[name]:
                yield statement.position, f"each reads all of '{name}', which the others change"
            elif (
                isinstance(statement, Assign) and not self.inference.kinds[id(statement.value)].flags & MATRIX
            ):
                yield statement.position, f"each needs the '{name}' of the one before"
        for statement in self.loop.body:
            if isinstance(statement, IndexAssign) and statement.variable.name in self.updated:
                yield from ((statement.position, reason) for reason in self._overlaps(statement))

    def _overlaps(self, write: IndexAssign) -> Iterator[str]:
        name, bounds = write.variable.name, write.place.bounds
        fixed = (self.replaced | self.updated).isdisjoint(reads(bounds))
        if fixed and not write.accumulates and not any(isinstance(e, Call) for e in subexpressions(bounds)):
            yield f"all write the same cells of '{name}'"
        match self.loop.bounds:
            case [Literal(value=int(first)), Literal(value=int(last))]:
                reach = abs(last - first)
            case _:
                reach = 0 if self.loop.over_seq else 1
        for read in self.part_reads[name]:
            shifts = [
                self._shift(ours, theirs)
                for ours, theirs in ((write.place.rows, read.rows), (write.place.cols, read.cols))
            ]
            moving = [shift for shift in shifts if shift != "same"]
            if moving in (["all"], *([k] for k in moving if isinstance(k, int) and 0 < abs(k) <= reach)):
                yield f"one reads the cells of '{name}' that another writes"

    def _shift(self, written: Subscript, read: Subscript) -> int | str | None:
        """How many iterations lie between a write and a read; "all" or "same" if any number will do."""
        ours, theirs = self._place(written), self._place(read)
        if ours and ours.moves:
            if read.first is None:
                return "all"
            return ours.offset - theirs.offset if theirs and theirs.moves else None
        return "same" if written.first is None or read.first is None or (ours and ours == theirs) else None

    def _places(self, index: Index) -> tuple[_Place | None, _Place | None]:
        return self._place(index.rows), self._place(index.cols)

    def _place(self, subscript: Subscript) -> _Place | None:
        counter = self.loop.variable if self.counts else None
        match subscript.first if subscript.last is None else None:
            case Literal(value=int(constant)):
                return _Place(False, constant)
            case Variable(name=name) if name == counter:
                return _Place(True, 0)
            case Chain(
                first=Variable(name=name),
                links=[Link(operator="+" | "-" as sign, operand=Literal(value=int(offset)))],
            ) if name == counter:
                return _Place(True, offset if sign == "+" else -offset)
        return None
