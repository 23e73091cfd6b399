"""The context that runs scripts."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from partita import version
from partita.blocks.errors import PartitaError
from partita.context.results import MLResults, to_dml, to_scalar
from partita.context.script import Script
from partita.dataset.runtime import Runtime
from partita.language.execution import EXPLAIN_LEVELS, Reporting, execute
from partita.language.tokens import typed_by_text
from partita.language.values import Scalar, Value
from partita.traffic import measure_traffic

if TYPE_CHECKING:
    from partita.plan.plans import Plan


class MLContext:
    """Runs scripts on this machine's threads, or on an `engine`.

    An engine is a SparkContext, a SparkSession, a Dask Client, or "spark" or "dask" for a local one.
    `memory`, such as "2GB", is this process's budget: by default half of the machine or its container.
    `product`, such as "summa", forces a strategy on every product of two large matrices.

    `runtime` sets the planner's options: `MLContext(runtime=Runtime(lazy_cells=0))`, with `Runtime` from
    `partita.dataset.runtime`, plans even the smallest matrix. So does `PARTITA_LAZY_CELLS=0`.
    """

    def __init__(
        self,
        engine: Any = None,
        *,
        memory: float | str | None = None,
        product: str | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        if runtime is not None and not (engine is None and memory is None and product is None):
            raise ValueError("give the engine, the memory and the product to the Runtime, or give no runtime")
        self.runtime = runtime or Runtime(engine, memory=memory, product=product)
        self._statistics = self._explain = self._gpu = False
        self._slowest_lines = 10

    def execute(self, script: Script, *, on_plan: Callable[[Plan], object] | None = None) -> MLResults:
        """Run the script. A fault in it or in its data is a `PartitaError` that names the place.

        `on_plan` is then given the plan that ran; after a fault, as far as it got.
        """
        if not isinstance(script, Script):
            raise ValueError(f"execute needs a Script, such as dml(text) gives, not {type(script).__name__}")
        arguments = {name: _argument(name, v) for name, v in script.inputs.items() if name.startswith("$")}
        slowest_lines = self._slowest_lines if self._statistics else None
        reporting = Reporting(self._explain or on_plan is not None, slowest_lines, on_plan or print)
        with measure_traffic() as traffic:
            names = script.getInputVariables()
            inputs = {name: _input(name, script.inputs[name], self.runtime) for name in names}
            values = execute(
                script.source(), script.folder, arguments, reporting, self.runtime, inputs, script.outputs
            )
        results = MLResults(values, self.runtime, traffic)
        script.setResults(results)
        return results

    def explain(self, script: Script) -> Plan:
        """Run the script, and give its plan: text when printed, and a picture in Jupyter.

        It must run, since plans are made from the sizes that a run meets. `script.results()` has the outputs.
        """
        plans: list[Plan] = []
        self.execute(script, on_plan=plans.append)
        return plans[0]

    def setStatistics(self, statistics: bool) -> Self:
        """After each run, print its time by script line."""
        self._statistics = bool(statistics)
        return self

    def setStatisticsMaxHeavyHitters(self, maxHeavyHitters: int) -> Self:
        """How many lines the statistics list."""
        if maxHeavyHitters < 0:
            raise ValueError(f"maxHeavyHitters must not be negative, but is {maxHeavyHitters}")
        self._slowest_lines = int(maxHeavyHitters)
        return self

    def setExplain(self, explain: bool) -> Self:
        """After each run, print the plans that ran, and why they were picked."""
        self._explain = bool(explain)
        return self

    def setExplainLevel(self, explainLevel: str) -> Self:
        """Accepts SystemML's levels, which all show the same plans here."""
        if str(explainLevel).lower() not in EXPLAIN_LEVELS:
            raise ValueError(f"explainLevel must be one of {', '.join(EXPLAIN_LEVELS)}, not {explainLevel!r}")
        return self

    def setGPU(self, enable: bool) -> Self:
        """Allows a GPU, and has no effect: all work runs on the CPU."""
        self._gpu = bool(enable)
        return self

    def setForceGPU(self, enable: bool) -> Self:
        if enable:
            raise NotImplementedError("setForceGPU(True) is not supported: all work runs on the CPU")
        return self

    def setConfigProperty(self, propertyName: str, propertyValue: str) -> Self:
        """Has no effect: SystemML's properties configure its JVM."""
        return self

    def setConfig(self, configFilePath: str) -> Self:
        """Has no effect, like `setConfigProperty`."""
        return self

    def resetConfig(self) -> Self:
        """Has no effect, like `setConfigProperty`."""
        return self

    def close(self) -> Self:
        """Drop what is stored on the engine, and stop the engine if "spark" or "dask" started it.

        Nothing happens while another context or a dataset uses the same engine.
        """
        self.runtime.close()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def isStatistics(self) -> bool:
        return self._statistics

    def isExplain(self) -> bool:
        return self._explain

    def isGPU(self) -> bool:
        return self._gpu

    def isForceGPU(self) -> bool:
        return False

    def version(self) -> str:
        return version.__version__

    def buildTime(self) -> str:
        """When this copy of the package was written to disk."""
        return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(os.path.getmtime(version.__file__)))

    def info(self) -> str:
        return f"Partita {self.version()}\nBuild-Time: {self.buildTime()}\n"

    def __repr__(self) -> str:
        return "MLContext"


def _argument(name: str, value: Any) -> Scalar:
    """As on the command line, a string is typed by its text."""
    scalar = to_scalar(os.fspath(value) if isinstance(value, os.PathLike) else value)
    if scalar is None:
        raise PartitaError(
            f"the argument {name} must be a scalar, not {type(value).__name__}; bind a matrix without the '$'"
        )
    return typed_by_text(scalar) if isinstance(scalar, str) else scalar


def _input(name: str, value: Any, runtime: Runtime) -> Value:
    try:
        return to_dml(value, runtime)
    except PartitaError as error:
        raise PartitaError(f"the input '{name}': {error.message}") from None
