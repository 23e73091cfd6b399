"""Parse every script under Apache's `scripts` folders, and resolve every call.

usage: python .ci/sweep.py FOLDER...

Fails if a script does not parse, if a `parfor` in it is refused, or if it calls a builtin that we lack
or with arguments that we do not take, apart from the exclusions and the faults listed here.
"""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from partita.blocks.errors import PartitaError, Source
from partita.language import syntax
from partita.language.builtins import BUILTINS, EXCLUDED
from partita.language.kinds import UNKNOWN
from partita.language.scopes import Library, Scope
from partita.language.translation.dependencies import Order, find_sharings
from partita.language.translation.inference import Inference

THEIR_FAULTS = {
    ("Example-ImageNet_AlexNet_Optimizers.dml", "sprintf"),  # SystemDS has no such builtin
    ("dedup.dml", "transformapply"),  # called as if it were `map`
}
ORDERS = {Order.ANY: "proven independent", Order.ISOLATED: "isolated", Order.SEQUENTIAL: "run in order"}


def calls_in(module: syntax.Module) -> Iterator[syntax.Call]:
    functions = module.functions.values()
    blocks = [module.body, *(function.body or [] for function in functions)]
    roots = [e for block in blocks for s in syntax.statements_in(block) for e in syntax.own_expressions(s)]
    roots += [p.default for function in functions for p in function.parameters if p.default]
    return (e for e in syntax.subexpressions(roots) if isinstance(e, syntax.Call))


class Sweep:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.natives: set[str] = set()
        self.excluded: defaultdict[str, set[Path]] = defaultdict(set)
        self.failures: list[str] = []

    def folder(self, folder: Path) -> None:
        os.environ["PARTITA_PATH"] = os.pathsep.join(map(str, [folder, folder.parent, folder / "builtin"]))
        files = sorted(folder.rglob("*.dml"))
        if not files:
            self.failures.append(f"{folder} holds no scripts")
        for file in files:
            self.counts["scripts"] += 1
            try:
                scope = Library(Source("", ""), file.parent).load(file)
            except PartitaError as error:
                self.failures.append(str(error))
                continue
            self.counts["scripts that parse"] += 1
            for call in calls_in(scope.module):
                self.counts[self.resolve(call, scope, file)] += 1
            self.check_loops(scope)
            if any(function.body is None for function in scope.module.functions.values()):
                self.excluded["externalFunction"].add(file)

    def check_loops(self, scope: Scope) -> None:
        functions = [(f.body or [], f.parameters, f.results) for f in scope.module.functions.values()]
        for block, parameters, results in [(scope.module.body, [], []), *functions]:
            inference = Inference(scope, {}, set())
            inference.block(block, {parameter.name: UNKNOWN for parameter in parameters})
            for sharing in find_sharings(block, inference, [result.name for result in results]).values():
                self.counts[f"parfor loops: {ORDERS[sharing.order]}"] += 1
                self.failures += [str(sharing.fault)] if sharing.fault else []

    def resolve(self, call: syntax.Call, scope: Scope, file: Path) -> str:
        name, own = call.function, scope.defines(call.function)
        if name in EXCLUDED and not own:
            self.excluded[name].add(file)
            return "calls of what is excluded"
        try:
            scope.matches(name, call.names)
        except PartitaError as error:
            in_dml = own or (name not in BUILTINS and scope.library.on_path(name))
            if in_dml or (file.name, name) in THEIR_FAULTS:
                return "calls that fit no definition in the packages themselves"
            self.failures.append(f"{call.position}: {error.message}")
            return "calls that fail"
        if own or name not in BUILTINS:
            return "calls of functions written in DML"
        self.natives.add(name)
        return "calls of native builtins"


def main(folders: list[str]) -> int:
    if not folders:
        sys.exit(__doc__)
    sweep = Sweep()
    for folder in folders:
        sweep.folder(Path(folder).absolute())
    for what, count in [
        *sorted(sweep.counts.items(), key=lambda item: (not item[0].startswith("scripts"), item)),
        ("different native builtins called", len(sweep.natives)),
    ]:
        print(f"{count:7,} {what}")
    for name, files in sorted(sweep.excluded.items()):
        print(f"excluded: {name}, in {', '.join(sorted(file.name for file in files))}")
    print(*sweep.failures, f"{len(sweep.failures)} failures", sep="\n")
    return bool(sweep.failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
