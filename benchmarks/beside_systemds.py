"""Apache's scripts on Partita and on SystemDS 3.4, from the same files, to the same results.

usage: python benchmarks/beside_systemds.py [--work FOLDER] [--ours-only] [TEXT IN A LABEL ...]

Needs Java 17, 20 GB of memory, 4 GB of disk, and `pip install --no-deps systemds==3.4.0 systemml==1.2.0`.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import SCRIPTS, Process, print_table, reading_seconds, run_process, seconds_text, verdict
from systemds_cases import FURTHER, NAMED, Case
from systemds_inputs import folder_of

from partita.io import read

JAVA = "java -Xms16g -Xmx16g -XX:+UseParallelGC -XX:+UseTransparentHugePages -XX:+AlwaysPreTouch"
CODEGEN = "<root><sysds.codegen.enabled>true</sysds.codegen.enabled></root>"
HEAD = (
    "Script",
    "SystemDS",
    "Ours",
    "Ratio",
    "Target",
    "Reading (theirs, ours)",
    "Whole process (theirs, ours)",
    "Our peak",
    "Must read",
    "Ours beside that",
)


class Run(NamedTuple):
    process: Process
    reading: float
    execution: float  # without the reading
    result: np.ndarray


def package(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        sys.exit(__doc__)
    return Path(spec.submodule_search_locations[0])


def unpack_scripts(work: Path) -> None:
    """SystemML's algorithms and SystemDS's nn, where both systems find them from the working folder."""
    jars = {
        "algorithms": next(package("systemml").rglob("systemml-1.2.0.jar")),
        "nn": package("systemds") / "SystemDS.jar",
    }
    for folder, jar in jars.items():
        if not (work / folder).exists():
            with zipfile.ZipFile(jar) as archive:
                archive.extractall(
                    work, [x for x in archive.namelist() if x.startswith(f"scripts/{folder}/")]
                )
            (work / "scripts" / folder).rename(work / folder)


def run(case: Case, command: Sequence[object], work: Path) -> Run:
    data = f"{folder_of(case.inputs, work / 'inputs')}/" if case.inputs else ""
    script = work / case.script if "/" in case.script else SCRIPTS / case.script
    arguments = [argument.replace("@", data) for argument in case.arguments.split()]
    process = run_process([*command, "-f", script, "-nvargs", *arguments], not case.stops, cwd=work)

    def printed(pattern: str) -> float:
        if not (found := re.findall(pattern, process.output)):
            raise RuntimeError(f"{case.label} printed nothing like {pattern}:\n{process.output[-2000:]}")
        return float(found[-1])

    result = read(work / case.result[1:]) if case.result[0] == "@" else printed(case.result)
    reading = printed(r"Cache times \(ACQr.*\):\s*([^/]+)/")
    return Run(process, reading, printed(r"Total execution time:\s*(\S+)") - reading, np.asarray(result))


def systemds(case: Case, work: Path) -> Run:
    """The better of its default and its code generator."""
    home = package("systemds")
    classes = os.pathsep.join(str(home / part) for part in ("SystemDS.jar", "lib/*", "lib/hadoop/*"))
    command = [*JAVA.split(), "--add-modules=jdk.incubator.vector", "-cp", classes]
    command += ["org.apache.sysds.api.DMLScript", "-exec", "singlenode", "-stats"]
    (work / "codegen.xml").write_text(CODEGEN)
    runs = [run(case, command, work)]
    try:
        runs.append(run(case, [*command, "-config", work / "codegen.xml"], work))
    except RuntimeError:
        print(f"SystemDS's code generator failed on {case.label}", file=sys.stderr)
    return min(runs, key=lambda one: one.execution)


def stored_bytes(case: Case, work: Path) -> int:
    X = read(folder_of(case.inputs, work / "inputs") / "X")
    return X.nbytes if isinstance(X, np.ndarray) else 12 * X.nnz


def rows(cases: Sequence[Case], work: Path, ours_only: bool, ratios: list[float]) -> Iterator[list[str]]:
    sample = np.ones((1_000_000, 100))
    bandwidth = sample.nbytes / reading_seconds(sample)
    del sample
    for case in cases:
        command = [sys.executable, Path(__file__).with_name("timed_script.py")]
        ours = min((run(case, command, work) for _ in range(2)), key=lambda one: one.execution)
        peer = ours if ours_only else systemds(case, work)
        if not np.allclose(
            ours.result, peer.result, case.tolerance, case.tolerance * abs(peer.result).mean()
        ):
            print(f"{case.label}: we gave {ours.result}, but SystemDS {peer.result}", file=sys.stderr)
            yield [case.label, "**the results differ**"]
            continue
        ratios.append(peer.execution / ours.execution)
        least = case.scans(ours.process.output) * stored_bytes(case, work) if case.scans else 0
        yield [
            case.label,
            *map(seconds_text, (peer.execution, ours.execution)),
            f"{ratios[-1]:.1f}x",
            verdict(ratios[-1], case.target),
            f"{peer.reading:.2f}, {ours.reading:.2f} s",
            f"{peer.process.seconds:.1f}, {ours.process.seconds:.1f} s",
            f"{ours.process.peak_bytes / 1e6:,.0f} MB",
            f"{least / 1e9:.1f} GB" if least else "",
            f"{ours.execution * bandwidth / least:.1f}x" if least else "",
        ]


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="keeps the inputs for the next run")
    parser.add_argument(
        "--ours-only", action="store_true", help="skip SystemDS, and compare ours with itself"
    )
    parser.add_argument("labels", nargs="*")
    options = parser.parse_args(words)
    with tempfile.TemporaryDirectory() as scratch:
        work = (options.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        unpack_scripts(work)
        for title, cases in (("Beside SystemDS", NAMED), ("Further scripts beside SystemDS", FURTHER)):
            ratios: list[float] = []
            if chosen := [
                case for case in cases if any(text in case.label for text in options.labels or [""])
            ]:
                print_table(title, HEAD, rows(chosen, work, options.ours_only, ratios))
                print(f"\nGeometric mean: {statistics.geometric_mean(ratios or [1]):.1f}x")


if __name__ == "__main__":
    main()
