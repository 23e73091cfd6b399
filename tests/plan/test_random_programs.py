"""The planned result of random programs against plain NumPy."""

import os
import platform

import pytest
from mock_cluster import MockCluster
from random_programs import Program, check

from partita import MLContext, dml
from partita.blocks import matrices
from partita.dataset import passes
from partita.dataset.runtime import LAZY_CELLS, Runtime
from partita.engines.local import Local
from partita.engines.threads import Threads
from partita.kernels import jit, sparse as sparse_kernels
from partita.kernels.ir import Target
from partita.plan import lowering
from partita.plan.rewriting import RULES

# Set this higher for a long run.
SCALE = int(os.environ.get("PARTITA_FUZZ", "1"))
# Either side of a vector, a register block and a tile.
ROWS = [7, 8, 9, 15, 16, 17, 63, 64, 65, 130, 257, 1031]
WIDTHS = [2, 3, 4, 5, 7, 8, 9, 16, 17, 33]


@pytest.fixture
def small_partitions(monkeypatch):
    monkeypatch.setattr(passes, "_LEAST_WORK", 64)
    monkeypatch.setattr(lowering, "_NATIVE_TILE_CELLS", 512)
    monkeypatch.setattr(lowering, "_NUMPY_TILE_CELLS", 512)
    monkeypatch.setattr(lowering, "_LONG_ROW", 128)
    monkeypatch.setattr(sparse_kernels, "_CACHED_CELLS", 64)
    monkeypatch.setattr(sparse_kernels, "_MOST_PADDED_CELLS", 1000)
    yield
    lowering.lower.cache_clear()


def small_program(seed, sparse=False):
    widths = [WIDTHS[seed % len(WIDTHS)], WIDTHS[seed // 7 % len(WIDTHS)]]
    return Program(seed, ROWS[seed % len(ROWS)], widths, sparse)


def run(program, runtime):
    script = dml("\n".join(program.dml)).input(**program.inputs).output(*program.outputs)
    results = MLContext(runtime=runtime).execute(script)
    return check(program, {name: results.get(name).toNumPy() for name in program.outputs})


def run_all(cases):
    counts = []
    for seed, program, runtime in cases:
        try:
            counts.append(run(program, runtime))
        except Exception as error:
            error.add_note(f"seed {seed}:\n" + "\n".join(program.dml))
            raise
    assert sum(compared for compared, _ in counts) > 0.9 * sum(cells for _, cells in counts)


def small_cases(first, count, sparse=False, **settings):
    for seed in range(first, first + count * SCALE):
        yield (
            seed,
            small_program(seed, sparse),
            Runtime(lazy_cells=(0, 20, 100, 600, 20)[seed % 5], **settings),
        )


def test_eager():
    run_all((seed, small_program(seed), Runtime(lazy_cells=10**9)) for seed in range(150 * SCALE))


def test_native(small_partitions):
    run_all(small_cases(10_000, 150))


def test_tiled_numpy(small_partitions):
    run_all(small_cases(20_000, 300, native=False))


def test_without_rules(small_partitions):
    run_all(small_cases(30_000, 30, disabled_rules=RULES))


@pytest.mark.parametrize(("native", "count"), [(True, 60), (False, 200)])
def test_sparse(small_partitions, monkeypatch, native, count):
    monkeypatch.setattr(matrices, "SPARSE_FROM_CELLS", 20)
    monkeypatch.setattr(matrices, "SPARSE_BELOW_DENSITY", 0.4)
    run_all(small_cases(40_000, count, sparse=True, native=native))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("place", ["threads", "spilled", "losing workers"])
def test_on_an_engine(monkeypatch, place, sparse):
    monkeypatch.setattr(matrices, "SPARSE_FROM_CELLS", 20)
    monkeypatch.setattr(matrices, "SPARSE_BELOW_DENSITY", 0.4)

    def cases():
        for seed, program, usual in small_cases(70_000, 40, sparse):
            engines = {
                "spilled": Local(Threads(2), 0),
                "losing workers": MockCluster(2 + seed % 2, 0.15, seed),
            }
            settings = {"driver_bytes": (0, 0, 400)[seed % 3], "partition_bytes": (3000, 20_000)[seed % 2]}
            native = seed % 4 == 0
            yield (
                seed,
                program,
                Runtime(engines.get(place), lazy_cells=usual.lazy_cells, native=native, **settings),
            )

    run_all(cases())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize(
    ("processor", "target"),
    [("x86-64", Target(4, 16)), ("haswell", Target(4, 16)), ("haswell", Target(8, 32))],
)
def test_other_processors(small_partitions, monkeypatch, processor, target):
    """LLVM splits vectors that are too wide, so any of these can run the code that AVX-512 gets."""
    monkeypatch.setattr(matrices, "SPARSE_FROM_CELLS", 20)
    monkeypatch.setattr(matrices, "SPARSE_BELOW_DENSITY", 0.4)
    if processor == "haswell" and not jit.llvm.get_host_cpu_features()["avx2"]:
        pytest.skip("this processor cannot run the code")
    compiler = jit.Compiler(processor, "")
    compiler.target = target
    monkeypatch.setattr(jit, "host_compiler", lambda: compiler)
    run_all(small_cases(50_000, 20))
    run_all(small_cases(55_000, 10, sparse=True))
    assert compiler.kernels > 0


def test_either_side_of_the_default_threshold():
    sizes = [(LAZY_CELLS // 50 + more, [50, 3]) for more in (0, 1)] + [(LAZY_CELLS + 1, [2, 3])]
    run_all((seed, Program(seed, *sizes[seed % 3]), Runtime()) for seed in range(60_000, 60_000 + 12 * SCALE))
