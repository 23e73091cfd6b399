"""Where each variable is needed for the last time.

The planner takes every matrix that a variable still holds as needed later, and an indexed write is in
place only when nothing else holds its target. So variables let go as early as they can.
"""

from __future__ import annotations

from collections.abc import Iterable

from partita.language.syntax import (
    Expression,
    For,
    If,
    Mentions,
    Statement,
    While,
    assigned_by,
    blocks_of,
    own_expressions,
    reads,
)

# From here, what only other branches need is let go after the chain, or its code would be quadratic.
_LONG_CHAIN = 16


class Liveness:
    """Findings for one body, about the `tracked` variables, by the `id` of a node or block.

    The `kept` variables are needed at the end, and the `skipped` statements never run.

    - `dying`: what a statement or a condition reads for the last time.
    - `dead_on_entry`: what a block, and everything after it, no longer needs.
    - `dead_after`: what is assigned but never read, or was kept only for a loop or a chain that has ended.
    - `live_after`: what a loop mentions, and is needed once it has ended.
    """

    def __init__(
        self,
        body: list[Statement],
        tracked: set[str],
        kept: Iterable[str],
        skipped: set[int],
        mentions: Mentions,
    ) -> None:
        self._skipped = skipped
        self._tracked = tracked
        self._mentions = mentions
        self._exposed_by_loop: dict[int, set[str]] = {}
        self.dying: dict[int, set[str]] = {}
        self.dead_on_entry: dict[int, set[str]] = {}
        self.dead_after: dict[int, set[str]] = {}
        self.live_after: dict[int, set[str]] = {}
        self.live_on_entry = self._block(body, tracked.intersection(kept))

    def _reads(self, expressions: Iterable[Expression]) -> set[str]:
        return self._tracked.intersection(reads(expressions))

    def _block(self, block: list[Statement], live_after: set[str]) -> set[str]:
        live = set(live_after)
        for statement in reversed(block):
            if isinstance(statement, If | While | For):
                own = live & self._mentions.of(statement)
                live -= own
                live |= self._if(statement, own) if isinstance(statement, If) else self._loop(statement, own)
            elif id(statement) not in self._skipped:
                assigned = self._tracked.intersection(assigned_by(statement))
                self.dead_after[id(statement)] = assigned - live
                live -= assigned
                self._read(statement, own_expressions(statement), live)
        return live

    def _read(self, node: object, expressions: Iterable[Expression], live: set[str]) -> None:
        self.dying[id(node)] = self._reads(expressions) - live
        live |= self.dying[id(node)]

    def _if(self, statement: If, live_after: set[str]) -> set[str]:
        bodies = blocks_of(statement)
        mentioned = [self._mentions.of_block(body) for body in bodies]
        needs = [self._block(body, live_after & names) for body, names in zip(bodies, mentioned, strict=True)]
        live: set[str] = set()
        mentioned_by_all = set(live_after)  # of the blocks seen so far; any other passes through one of them
        for place in reversed(range(len(bodies))):
            live |= needs[place] | (mentioned_by_all - mentioned[place])
            mentioned_by_all &= mentioned[place]
            for branch in statement.branches[place : place + 1]:
                self._read(branch, [branch.condition], live)
        is_long = len(bodies) > _LONG_CHAIN
        for body, names, needed in zip(bodies, mentioned, needs, strict=True):
            others = set() if is_long else live - live_after
            self.dead_on_entry[id(body)] = ((live & names) | others) - needed
        self.dead_after[id(statement)] = live - live_after if is_long else set()
        return live

    def _loop(self, loop: While | For, live_after: set[str]) -> set[str]:
        # Whatever an iteration reads before assigning it must survive the iteration before.
        between = live_after | self.exposed_in_loop(loop)
        needed = self._block(loop.body, between)
        self.dead_on_entry[id(loop.body)] = between - needed
        self.dead_after[id(loop)] = between - live_after
        self.live_after[id(loop)] = live_after
        if isinstance(loop, While):
            self._read(loop, [loop.condition], needed | live_after)
        else:
            self._read(loop, own_expressions(loop), between)
        return between

    def exposed_in_loop(self, loop: While | For) -> set[str]:
        """What an iteration may read before assigning it."""
        if id(loop) not in self._exposed_by_loop:
            exposed = self._exposure(loop.body)[0] - set(assigned_by(loop))
            if isinstance(loop, While):
                exposed |= self._reads([loop.condition])
            self._exposed_by_loop[id(loop)] = exposed
        return self._exposed_by_loop[id(loop)]

    def _exposure(self, block: list[Statement]) -> tuple[set[str], set[str]]:
        """What the block may read before assigning it, and what it assigns on every path."""
        exposed: set[str] = set()
        assigned: set[str] = set()
        for statement in block:
            exposed |= self._reads(own_expressions(statement)) - assigned
            if isinstance(statement, If):
                paths = [self._exposure(body) for body in blocks_of(statement)]
                exposed |= set().union(*(read for read, _ in paths)) - assigned
                assigned |= set.intersection(*(written for _, written in paths))
            elif isinstance(statement, While | For):
                exposed |= self.exposed_in_loop(statement) - assigned
            elif id(statement) not in self._skipped:
                assigned.update(assigned_by(statement))
        return exposed, assigned
