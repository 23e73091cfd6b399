"""Seeded random programs, each written twice: in DML, and line for line in plain NumPy.

Inputs hold small whole numbers, NaN and infinities, so most results are exact in any order of
addition, and only exact values meet operations that jump. An inexact result passes through `noisy`
in the NumPy twin: running the twin again with noise shows how far rounding may move each output.
"""

import math
import random
from typing import NamedTuple

import numpy as np
import scipy.sparse

import partita
from partita.blocks import matrices
from partita.dataset.runtime import Runtime

INEXACT = math.inf
EXACT_BELOW = 2.0**50


class Expression(NamedTuple):
    dml: str
    numpy: str
    bound: float  # no finite cell is larger; INEXACT if cells may not be whole numbers

    @property
    def exact(self):
        return self.bound < EXACT_BELOW


def combine(dml, numpy, parts, bound):
    text = numpy.format(*(part.numpy for part in parts))
    if not bound < EXACT_BELOW:
        text, bound = f"noisy({text})", INEXACT
    return Expression(dml.format(*(part.dml for part in parts)), text, bound)


SMOOTH = [
    ("exp(-abs({}))", "np.exp(-abs({}))"),
    ("log(abs({}) + 1)", "np.log(abs({}) + 1)"),
    ("sqrt(abs({}) + 1)", "np.sqrt(abs({}) + 1)"),
    ("((abs({}) + 1) ^ 0.5)", "(abs({}) + 1) ** 0.5"),
    ("((abs({}) + 1) ^ -1)", "(abs({}) + 1) ** -1.0"),
    ("((abs({}) + 1) ^ 0.3)", "(abs({}) + 1) ** 0.3"),
    ("tanh({})", "np.tanh({})"),
    ("atan({})", "np.arctan({})"),
    ("sinh(tanh({}))", "np.sinh(np.tanh({}))"),
    ("cosh(tanh({}))", "np.cosh(np.tanh({}))"),
    ("({} / 3)", "({} / 3)"),
]
OF_EXACT_TO_INEXACT = [
    ("log({})", "np.log({})"),
    ("sqrt({})", "np.sqrt({})"),
    ("(1 / abs({}))", "(1 / abs({}))"),
    ("sin({})", "np.sin({})"),
    ("cos({})", "np.cos({})"),
    ("tan({})", "np.tan({})"),
    ("asin({} / 2)", "np.arcsin({} / 2)"),
    ("acos({} / 2)", "np.arccos({} / 2)"),
]
OF_EXACT = [
    ("round({} / 2)", "np.floor({} / 2 + 0.5)"),
    ("floor({} / 4)", "np.floor({} / 4)"),
    ("ceil({} / 4)", "np.ceil({} / 4)"),
    ("sign({})", "np.sign({})"),
    ("({} %% 3)", "np.mod({}, 3)"),
    ("({} %/% 2)", "np.floor({} / 2)"),
    ("(!{})", "(1.0 * ({} == 0))"),
    ("is.nan({})", "(1.0 * np.isnan({}))"),
    ("is.infinite({})", "(1.0 * np.isinf({}))"),
    ("replace(target={}, pattern=NaN, replacement=1)", "without_nan({}, 1)"),
]
TESTS = [
    *((f"({{}} {sign} {{}})", f"(1.0 * ({{}} {sign} {{}}))") for sign in ("<", "<=", ">", ">=", "==", "!=")),
    ("({} & {})", "(1.0 * np.logical_and({}, {}))"),
    ("({} | {})", "(1.0 * np.logical_or({}, {}))"),
    ("xor({}, {})", "(1.0 * np.logical_xor({}, {}))"),
]
BITWISE = [
    ("bitwAnd({}, {})", "bits(np.bitwise_and, {}, {})"),
    ("bitwOr({}, {})", "bits(np.bitwise_or, {}, {})"),
    ("bitwXor({}, {})", "bits(np.bitwise_xor, {}, {})"),
    ("bitwShiftL({}, {} %% 2)", "bits(np.left_shift, {}, np.mod({}, 2))"),
    ("bitwShiftR({}, {} %% 2)", "bits(np.right_shift, {}, np.mod({}, 2))"),
]
# For each summary: its names over all cells, by row and by column; NumPy's form; whether it adds up.
SUMMARIES = [
    ("sum rowSums colSums", "np.sum({}, axis=AXIS, keepdims=True)", "adds"),
    ("sum rowSums colSums", "np.sum({}, axis=AXIS, keepdims=True)", "adds"),
    ("min rowMins colMins", "np.min({}, axis=AXIS, keepdims=True)", "picks"),
    ("max rowMaxs colMaxs", "np.max({}, axis=AXIS, keepdims=True)", "picks"),
    ("mean rowMeans colMeans", "np.mean({}, axis=AXIS, keepdims=True)", "rounds"),
    ("var rowVars colVars", "variance({}, AXIS)", "rounds"),
    ("prod(sign rowProds(sign colProds(sign", "np.prod(np.sign({}), axis=AXIS, keepdims=True)", "signs"),
]


def variance(x, axis):
    count = x.size if axis is None else x.shape[axis]
    return np.var(x, axis=axis, keepdims=True, ddof=int(count > 1))


def last_index(x, sign):
    best = np.where(np.isnan(x), -np.inf, sign * x).max(1, keepdims=True)
    return np.maximum(((sign * x == best) * np.arange(1.0, x.shape[1] + 1)).max(1, keepdims=True), 1)


def bits(function, a, b):
    whole = function(np.asarray(a).astype(np.int64), np.asarray(b).astype(np.int64))
    return np.where(np.isfinite(a) & np.isfinite(b), whole, np.nan)


def eagerly(text):
    """Random draws have no outside truth, but must be the same however they are computed."""
    context = partita.MLContext(runtime=Runtime(lazy_cells=10**9))
    return context.execute(partita.dml(f"x = {text}").output("x")).get("x").toNumPy()


def product(a, b):
    """By the definition, since BLAS may skip a zero that meets NaN."""
    return np.einsum("ij,jk->ik", a, b)


class Program:
    """`rows` is the long dimension and `widths` the short ones. `sparse` programs hold no NaN or infinity."""

    def __init__(self, seed, rows, widths, sparse=False):
        self.random = random.Random(seed)
        self.arrays = np.random.default_rng(seed)
        self.rows, self.widths, self.sparse = rows, widths, sparse
        self.special = not sparse and self.random.random() < 0.4
        self.inputs, self.variables = {}, {}
        self.dml, self.numpy, self.indent = [], [], ""
        self.names = 0
        for _ in range(self.random.randint(3, 6)):
            self.statement()
        names = [name for name in self.variables if name not in self.inputs]
        self.outputs = sorted({names[-1], *self.random.sample(names, len(names) // 2)})

    def expected(self, noise_seed=None):
        noise = np.random.default_rng(noise_seed)

        def noisy(x):
            if noise_seed is None:
                return x
            return x * (1 + noise.normal(0, 1e-13, np.shape(x))) + noise.normal(0, 1e-13, np.shape(x))

        scope = {name: x.toarray() if scipy.sparse.issparse(x) else x for name, x in self.inputs.items()}
        scope |= {
            "np": np,
            "noisy": noisy,
            "variance": variance,
            "last_index": last_index,
            "product": product,
            "bits": bits,
            "eagerly": eagerly,
        }
        scope["without_nan"] = lambda x, value: np.where(np.isnan(x), value, x)
        with np.errstate(all="ignore"):
            exec("\n".join(self.numpy), scope)
        return {name: scope[name] for name in self.outputs}

    def emit(self, dml, numpy):
        self.dml.append(self.indent + dml)
        if numpy:
            self.numpy.append(self.indent + numpy)

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def extent(self, beside):
        """A dimension that keeps a matrix of a sensible size."""
        short = beside == self.rows or beside > max(self.widths) + 2 or self.random.random() < 0.3
        return self.random.choice([*self.widths, 1]) if short else self.rows

    def shape(self):
        width = self.random.choice([*self.widths, 1])
        return self.random.choice(
            [(self.rows, width)] * 4 + [(width, self.rows), (self.extent(self.rows), width)]
        )

    def define(self, shape, value):
        name = self.fresh("v")
        self.emit(f"{name} = {value.dml}", f"{name} = {value.numpy}")
        if not self.indent:
            self.variables[name] = shape, value.bound
        return Expression(name, name, value.bound)

    def statement(self):
        shape = self.shape()
        self.random.choice(
            [self.assignment] * 3 + [self.loop, self.call, self.write, self.branch, self.ties]
        )(shape)

    def assignment(self, shape):
        self.define(shape, self.matrix(shape, 3))

    def loop(self, shape):
        start = self.define(shape, self.clamped(self.matrix(shape, 1)))
        self.variables[start.dml] = shape, INEXACT if not start.exact else 4
        steps = self.random.choice([2, 3, 3, 30])
        self.emit(f"for (i in 1:{steps}) {{", f"for i in range({steps}):")
        self.indent = "    "
        change = self.matrix(shape, 2 if steps < 30 else 1, exact=start.exact)
        update = self.clamped(combine("{} - {}", "{} - {}", [change, start], change.bound + start.bound))
        self.emit(f"{start.dml} = {update.dml}", f"{start.numpy} = {update.numpy}")
        self.indent = ""
        self.emit("}", None)

    def clamped(self, x):
        return combine("min(max({}, -4), 4)", "np.clip({}, -4, 4)", [x], 4 if x.exact else INEXACT)

    def call(self, shape):
        name, argument = self.fresh("f"), self.matrix(shape, 1)
        body = self.unary(Expression("A", "A", argument.bound), exact=False)
        self.emit(
            f"{name} = function(matrix[double] A) return (matrix[double] B) {{B = {body.dml} + colSums(A)}}",
            f"{name} = lambda A: {body.numpy} + A.sum(0)",
        )
        self.define(
            shape, combine(name + "({})", name + "({})", [argument], body.bound + argument.bound * shape[0])
        )

    def write(self, shape):
        """An indexed write, which must not reach the copy or the pending result made before it."""
        original = self.define(shape, self.matrix(shape, 1))
        self.define(shape, combine("{} * 2", "{} * 2", [original], original.bound * 2))
        name = original.dml if self.random.random() < 0.5 else self.define(shape, original).dml
        size = tuple(self.random.choice([1, extent, (extent + 1) // 2]) for extent in shape)
        value = self.matrix(size, 1)
        dml, numpy = self.subscripts(shape, size)
        self.emit(
            f"{name}[{dml}] = {value.dml}",
            f"part = {value.numpy}; {name} = {name}.copy(); {name}[{numpy}] = part",
        )
        self.variables[name] = shape, max(original.bound, value.bound)

    def branch(self, shape):
        test, yes, no = self.scalar(2, exact=True), self.matrix(shape, 2), self.matrix(shape, 1)
        name = self.fresh("v")
        self.emit(
            f"if ({test.dml} > 0) {{ {name} = {yes.dml} }} else {{ {name} = {no.dml} }}",
            f"{name} = {yes.numpy} if {test.numpy} > 0 else {no.numpy}",
        )
        self.variables[name] = shape, max(yes.bound, no.bound)

    def ties(self, shape):
        """A value has the same bits each time that it is used, so its largest cell is found again."""
        x = self.define(shape, self.matrix(shape, 2))
        top = self.fresh("top")
        self.emit(f"{top} = max({x.dml}); if ({top} > Inf) print({top})", None)
        found = f"as.matrix(max({x.dml} == {top}) + is.nan({top}))"
        self.define((1, 1), Expression(found, "np.ones((1, 1))", 1))

    def subscripts(self, shape, size):
        starts = [self.random.randint(0, whole - part) for whole, part in zip(shape, size, strict=True)]
        ranges = list(zip(starts, size, strict=True))
        return ", ".join(f"{a + 1}:{a + n}" for a, n in ranges), ", ".join(f"{a}:{a + n}" for a, n in ranges)

    def leaf(self, shape, exact):
        known = [
            Expression(name, name, bound)
            for name, (has, bound) in self.variables.items()
            if has == shape and (bound < EXACT_BELOW or not exact)
        ]
        if known and self.random.random() < 0.85:
            return self.random.choice(known)
        x = self.arrays.integers(-3, 4, shape).astype(float)
        if self.special and self.random.random() < 0.5:
            x.flat[self.arrays.integers(x.size, size=2)] = self.random.choices([np.nan, np.inf, -np.inf], k=2)
        if self.sparse and self.random.random() < 0.6:
            x = scipy.sparse.csr_array(x * (self.arrays.random(shape) < matrices.SPARSE_BELOW_DENSITY / 2))
        name = self.fresh("X")
        self.inputs[name], self.variables[name] = x, (shape, 3)
        return Expression(name, name, 3)

    def scalar(self, depth, exact):
        if depth <= 0 or self.random.random() < 0.5:
            value = self.random.choice([0, 1, 2, 3, -2])
            return Expression(f"({value})", f"({value}.0)", 3)
        return self.summary(self.shape(), None, depth, exact)

    def summary(self, shape, axis, depth, exact):
        names, numpy, effect = self.random.choice([s for s in SUMMARIES if s[2] != "rounds" or not exact])
        x = self.matrix(shape, depth - 1, exact or effect == "signs")
        cells = math.prod(shape) if axis is None else shape[axis]
        bound = {"adds": x.bound * cells, "picks": x.bound, "rounds": INEXACT, "signs": 1}[effect]
        name = names.split()[(None, 1, 0).index(axis)]
        return combine(name + "({})" + ")" * name.count("("), numpy.replace("AXIS", str(axis)), [x], bound)

    def matrix(self, shape, depth, exact=False):
        if depth <= 0:
            return self.leaf(shape, exact)
        forms = [self.cells, self.cells, self.cells, self.function, self.multiplied, self.multiplied]
        forms += [self.transposed, self.generated, self.joined, self.sliced, self.chosen]
        forms += [self.masked] * 2 * self.sparse
        forms += [self.summarised] * 4 * (1 in shape)
        result = self.random.choice(forms)(shape, depth, exact)
        return result if result.exact or not exact else self.leaf(shape, exact)

    def function(self, shape, depth, exact):
        return self.unary(self.matrix(shape, depth - 1, exact), exact)

    def unary(self, x, exact):
        power = self.random.choice([2, 2, 3, 4])
        forms = [("(-{})", "(-{})", x.bound), ("abs({})", "abs({})", x.bound)]
        forms += [(f"({{}} ^ {power})", f"({{}} ** {power})", x.bound**power)] * 2
        if not exact:
            forms += [(*form, INEXACT) for form in SMOOTH]
        if x.exact:
            forms += [(*form, x.bound + 3) for form in OF_EXACT]
            if not exact and not self.sparse:
                forms += [(*form, INEXACT) for form in OF_EXACT_TO_INEXACT]
        dml, numpy, bound = self.random.choice(forms)
        return combine(dml, numpy, [x], bound)

    def partner(self, shape, depth, exact):
        other = self.random.choice([shape, shape, (shape[0], 1), (1, shape[1]), (1, 1), None])
        return self.scalar(depth, exact) if other is None else self.matrix(other, depth, exact)

    def cells(self, shape, depth, exact):
        a, b = parts = [self.matrix(shape, depth - 1, exact), self.partner(shape, depth - 1, exact)]
        forms = [(f"({{}} {sign} {{}})",) * 2 + (a.bound + b.bound,) for sign in "+-"]
        forms += [("({} * {})", "({} * {})", a.bound * b.bound)] * (4 if self.sparse else 2)
        forms += [
            (f"{name}({{}}, {{}})", f"np.{name}imum({{}}, {{}})", a.bound + b.bound)
            for name in ("min", "max")
        ]
        if not exact:
            forms.append(("({} / (abs({}) + 1))", "({} / (abs({}) + 1))", INEXACT))
        if a.exact and b.exact:
            forms += [(*form, 1) for form in self.random.sample(TESTS, 3)]
            forms.append((*self.random.choice(BITWISE), 2 * (a.bound + b.bound)))
        dml, numpy, bound = self.random.choice(forms)
        self.random.shuffle(parts)
        return combine(dml, numpy, parts, bound)

    def masked(self, shape, depth, exact):
        """A matrix that is often sparse, times or over a function of a product."""
        mask, product = self.unary(self.leaf(shape, exact), exact), self.multiplied(shape, depth, exact)
        if exact or self.random.random() < 0.7:
            other = self.unary(product, exact)
            return combine("({} * {})", "({} * {})", [mask, other], mask.bound * other.bound)
        inner = self.extent(max(shape))
        factors = self.leaf((shape[0], inner), exact), self.leaf((inner, shape[1]), exact)
        forms = "({} / (abs({}) %*% abs({}) + 1))", "({} / (product(abs({}), abs({})) + 1))"
        return combine(*forms, [mask, *factors], INEXACT)

    def chosen(self, shape, depth, exact):
        parts = [
            self.matrix(shape, depth - 1, True),
            *(self.partner(shape, depth - 1, exact) for _ in range(2)),
        ]
        return combine("ifelse({}, {}, {})", "np.where({}, {}, {})", parts, parts[1].bound + parts[2].bound)

    def multiplied(self, shape, depth, exact):
        inner = self.extent(max(shape))
        a, b = (
            self.matrix((shape[0], inner), depth - 1, exact),
            self.matrix((inner, shape[1]), depth - 1, exact),
        )
        if self.random.random() < 0.5:
            base = self.matrix((inner, shape[0]), depth - 1, exact)
            a, b = combine("t({})", "{}.T", [base], base.bound), (base if shape[0] == shape[1] else b)
        return combine("({} %*% {})", "product({}, {})", [a, b], a.bound * b.bound * inner)

    def transposed(self, shape, depth, exact):
        x = self.matrix(shape[::-1], depth - self.random.randint(0, 1), exact)
        return combine("t({})", "{}.T", [x], x.bound)

    def generated(self, shape, depth, exact):
        rows, cols = shape
        if cols == 1 and rows > 1:
            return Expression(
                f"seq(2, {3 * rows - 1}, 3)", f"np.arange(2.0, {3 * rows}, 3)[:, None]", 3 * rows
            )
        if not exact and not self.indent and self.random.random() < 0.3:
            pdf, seed = self.random.choice(["uniform", "normal", "poisson"]), self.random.randrange(9)
            text = f"rand(rows={rows}, cols={cols}, pdf='{pdf}', seed={seed})"
            return combine(text, f'eagerly("{text}")', [], INEXACT)
        x = self.scalar(depth - 1, exact)
        return combine(f"matrix({{}}, rows={rows}, cols={cols})", f"np.full({shape}, {{}})", [x], x.bound)

    def joined(self, shape, depth, exact):
        axis = self.random.choice([0, 1, 1])
        if shape[axis] == 1:
            return self.leaf(shape, exact)
        sizes = [first := self.random.choice([1, shape[axis] // 2, shape[axis] - 1]), shape[axis] - first]
        part = self.random.choice([self.matrix, self.transposed])
        parts = [part((shape[0], n) if axis else (n, shape[1]), depth - 1, exact) for n in sizes]
        bound = max(part.bound for part in parts)
        return combine("rc"[axis] + "bind({}, {})", f"np.concatenate([{{}}, {{}}], {axis})", parts, bound)

    def sliced(self, shape, depth, exact):
        whole = tuple(
            self.random.choice([n, n + 2, *(m for m in (*self.widths, self.rows) if m >= n)]) for n in shape
        )
        if self.indent or min(whole) > max(self.widths) + 2:
            return self.leaf(shape, exact)
        x = self.define(whole, self.matrix(whole, depth - 1, exact))
        dml, numpy = self.subscripts(whole, shape)
        return combine(f"{{}}[{dml}]", f"{{}}[{numpy}]", [x], x.bound)

    def summarised(self, shape, depth, exact):
        rows, cols = shape
        if shape == (1, 1) and self.random.random() < 0.5:
            x = self.summary(self.shape(), None, depth, exact)
            return combine("as.matrix({})", "{}", [x], x.bound)
        if cols > 1:
            return self.summary((self.extent(cols), cols), 0, depth, exact)
        whole = rows, self.extent(rows)
        if 1 < rows <= 300 and self.random.random() < 0.3:
            square = self.multiplied((rows, rows), depth, exact)
            forms = [("diag({})", "np.diag({})[:, None]"), ("rowSums({})", "{}.sum(1)[:, None]")]
            forms.append(("t(colSums({}))", "{}.sum(0)[:, None]"))
            return combine(*self.random.choice(forms), [square], square.bound * rows)
        if self.random.random() < 0.8:
            return self.summary(whole, 1, depth, exact)
        name, sign = self.random.choice([("rowIndexMax", 1), ("rowIndexMin", -1)])
        return combine(
            name + "({})", f"last_index({{}}, {sign})", [self.matrix(whole, depth - 1, True)], whole[1]
        )


def check(program, results):
    """Compare the outputs. Gives how many cells were stable enough to compare, and how many there are."""
    expected, *shaken = (program.expected(seed) for seed in (None, 1, 2))
    compared = cells = 0
    for name, want in expected.items():
        got = results[name]
        assert got.shape == want.shape, name
        with np.errstate(invalid="ignore"):
            same = [(other[name] == want) | (np.isnan(other[name]) & np.isnan(want)) for other in shaken]
            moved = sum(
                np.where(s, 0, abs(other[name] - want)) for s, other in zip(same, shaken, strict=True)
            )
            stable = np.isfinite(moved)
            tolerance = np.where(moved > 0, 50 * moved + 1e-11 * (1 + abs(want)), 0)
            right = (got == want) | (np.isnan(got) & np.isnan(want)) | (abs(got - want) <= tolerance)
        wrong = stable & ~right
        assert not wrong.any(), f"{name} is {got[wrong][:3]}, not {want[wrong][:3]}, in\n" + "\n".join(
            program.dml
        )
        compared, cells = compared + stable.sum(), cells + want.size
    return compared, cells
