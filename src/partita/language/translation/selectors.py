"""A quick look at whether a function could return a selector, which spares most a second inference."""

from __future__ import annotations

from collections import defaultdict

from partita.language.builtins import BUILTINS
from partita.language.scopes import UserFunction
from partita.language.syntax import Assign, Call, Expression, Index, Variable, statements_in

_MAKERS = ("table", "ctable", "diag")
_KEEPERS = ("t", "removeEmpty")


def may_return_selector(function: UserFunction) -> bool:
    """Follows the results back through every assignment, in any order."""
    assigned: defaultdict[str, list[Expression]] = defaultdict(list)
    for statement in statements_in(function.definition.body or []):
        if isinstance(statement, Assign):
            for name in statement.targets:
                assigned[name].append(statement.value)
    results = [result for result in function.definition.results if result.type in ("matrix", "unknown")]
    pending: list[Expression] = [Variable(result.position, result.name) for result in results]
    while pending:
        match pending.pop():
            case Variable(name=name):
                if name in function.selectors:
                    return True
                pending += assigned.pop(name, [])
            case Index(target=target):
                pending.append(target)
            case Call(function=name, arguments=arguments):
                if name in _MAKERS or name not in BUILTINS or name in function.scope.functions:
                    return True
                pending += arguments if name in _KEEPERS else []
    return False
