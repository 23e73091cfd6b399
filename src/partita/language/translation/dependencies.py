"""Refusing a `parfor` whose iterations certainly depend on each other."""

from __future__ import annotations

from partita.blocks.errors import PartitaError
from partita.language.kinds import MATRIX
from partita.language.signatures import did_you_mean
from partita.language.syntax import (
    Assign,
    Call,
    Chain,
    Expression,
    For,
    Index,
    IndexAssign,
    Link,
    Literal,
    Subscript,
    Variable,
    assigned_by,
    own_expressions,
    reads,
    statements_in,
    subexpressions,
)
from partita.language.translation.inference import Inference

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


def parfor_fault(loop: For, inference: Inference) -> PartitaError | None:
    for option, value in loop.options.items():
        if option not in OPTIONS:
            return PartitaError(
                f"parfor has no option '{option}'{did_you_mean(option, OPTIONS)}", value.position
            )
    check = loop.options.get("check")
    if check is not None and not (isinstance(check, Literal) and check.value):
        return None
    private = {loop.variable}  # assigned earlier in the body, so perhaps each iteration's own
    changing = private.union(*map(_changed_by, statements_in(loop.body)))
    for statement in statements_in(loop.body):
        reason = None
        if isinstance(statement, Assign):
            reason = _carried(statement, private, inference)
        elif isinstance(statement, IndexAssign) and statement.variable.name not in private:
            always = any(statement is outermost for outermost in loop.body)
            reason = _overlap(statement, loop, changing) if always else None
        if reason:
            return PartitaError(
                f"the iterations of this parfor depend on each other: {reason}; use for, or add check=0",
                statement.position,
            )
        private.update(assigned_by(statement))
    return None


def _changed_by(statement: object) -> list[str]:
    if isinstance(statement, IndexAssign):
        return [statement.variable.name]
    return assigned_by(statement) if isinstance(statement, Assign | For) else []


def _carried(statement: Assign, private: set[str], inference: Inference) -> str | None:
    if statement.accumulates and inference.kinds[id(statement.value)].flags & MATRIX:
        return None
    carried = set(reads([statement.value])).intersection(statement.targets) - private
    return f"each needs the '{min(carried)}' of the one before" if carried else None


def _overlap(write: IndexAssign, loop: For, changing: set[str]) -> str | None:
    name, bounds = write.variable.name, write.place.bounds
    if write.accumulates:
        return None
    if changing.isdisjoint(reads(bounds)) and not any(isinstance(e, Call) for e in subexpressions(bounds)):
        return f"all write the same cells of '{name}'"
    written = [_place(subscript, loop) for subscript in (write.place.rows, write.place.cols)]
    for read in subexpressions(e for statement in loop.body for e in own_expressions(statement)):
        if isinstance(read, Index) and isinstance(read.target, Variable) and read.target.name == name:
            places = [_place(subscript, loop) for subscript in (read.rows, read.cols)]
            differing = [(a, b) for a, b in zip(written, places, strict=True) if a is None or a != b]
            match differing:
                case [(("counter", ours), ("counter", theirs))] if (
                    abs(ours - theirs) == 1 and not loop.over_seq
                ):
                    return f"one reads the cells of '{name}' that the next or the last writes"
    return None


def _place(subscript: Subscript, loop: For) -> tuple[str, int] | None:
    """A subscript as everything, a constant, or an offset from the loop's counter; None if it is not."""
    first: Expression | None = subscript.first
    match first if subscript.last is None else subscript:
        case None:
            return "all", 0
        case Literal(value=int(constant)):
            return "constant", constant
        case Variable(name=loop.variable):
            return "counter", 0
        case Chain(
            first=Variable(name=loop.variable),
            links=[Link(operator="+" | "-" as sign, operand=Literal(value=int(offset)))],
        ):
            return "counter", offset if sign == "+" else -offset
    return None
