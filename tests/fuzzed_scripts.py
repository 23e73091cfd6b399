"""Seeded generators of scripts that are wrong or odd: mutants, sentences of the grammar, and calls."""

import re
from pathlib import Path

import numpy as np
import scipy.sparse

import partita
from partita.language import kinds
from partita.language.builtins import BUILTINS

_PIECE = re.compile(r"""\s+|#.*|"[^"]*"|[\w.$]+|%\S?%|[<>=!+]=|<-|.""")
_WORDS = [
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ";",
    ":",
    "::",
    "=",
    "+=",
    "<-",
    "-",
    "!",
    "^",
    "%*%",
    "&&",
    "if",
    "else",
    "while",
    "for",
    "parfor",
    "in",
    "function",
    "return",
    "source",
    "as",
    "TRUE",
    "$x",
    "$1",
    "1e999",
    "0",
    "-1",
    '""',
    "'",
    '"',
    "/*",
    "#",
    "\\",
    ".",
    "matrix[double]",
    "int",
    "list",
    "exists",
    "ifdef",
    "eval",
    "seq",
    "check=0",
    "é",
]
_OPERATORS = ["+", "-", "*", "/", "^", "%%", "%/%", "%*%", "<", "<=", "==", "!=", "&", "|"]
_TYPES = ["int", "double", "boolean", "string", "matrix[double]", "frame[string]", "list[unknown]", "scalar"]

# These depend on files and on the clock. The readers have their own fuzzing.
CALLABLE = sorted(set(BUILTINS) - {"read", "write", "transformmeta", "time"})

_LAMBDAS = [
    "x -> x.trim().toUpperCase() + x.length() / 2",
    "(x, y) -> x.compareTo(y) > 0 ? x.charAt(0) : (int) 1.5e0 % 3",
    "x -> x.replaceAll('[a-c]+(.)?', '$1').split(',')[0].substring(0, 1)",
    "x -> new String[]{String.join('-', x), x[0].repeat(2)}",
    "x -> Math.max(Double.parseDouble(x), Integer.parseInt(x) * 3L) + Math.round(-0.5)",
]
_SPECS = [
    "{ids: true, recode: [1], dummycode: [1], bin: [{id: 2, method: equi-height, numbins: 2}]}",
    "{hash: [C1], K: 3, omit: [C2], impute: [{name: C2, method: global_mean}]}",
    "{ids: true, dummycode: [1, 2], impute: [{id: 1, method: constant, value: z}]}",
    "{algo: ngram, algo_params: {min_gram: 1}, out: position, id_cols: [2], tokenize_col: 1}",
]
_TEXTS = [
    *["", "rows", "cols", "r", "c", "+", "<", "sum", "variance", "centralmoment", "normal", "poisson", "t"],
    *["train", "1 2 3 4", "NaN", "1e12", "%d %5.2f %s", "%", "ij,jk->ik", "i,j->ij", "ii->", "INT32", "abs"],
    *["STRING,FP64", "a", "é\n"],
]
VALUES = {
    kinds.BOOLEAN: ["TRUE", "FALSE"],
    kinds.INT: ["0", "1", "1", "2", "2", "3", "4", "-1", "9223372036854775807", "-9223372036854775807"],
    kinds.DOUBLE: ["0.5", "1.0", "-2.5", "1e-320", "1e13", "1e300", "NaN", "Inf", "-Inf", "sum(A)"],
    kinds.MATRIX: [
        *["A", "A", "Q", "Q", "v", "v", "t(v)", "one", "odd", "odd[, 1]", "S", "S", "S[1, ]", "v * 1e13"],
        *["matrix(0, 0, 0)", "matrix(0, 0, 4)", "matrix(0, 4, 0)", "matrix(0, 0, 1)", "Q * 1e308"],
    ],
    kinds.FRAME: [
        *['frame(list("a", 1, "b,c", 2, "", NaN), 3, 2)', 'frame(list("a·1", "0·1"), 1, 2)', "as.frame(odd)"],
        *['frame(list("FP32", "INT64"), 1, 2)', 'frame("", 0, 2)', 'frame("", 2, 0)', "as.frame(TRUE)"],
    ],
    kinds.LIST: [
        *[
            "list()",
            "[1, 1]",
            "[2, 2]",
            "[0, 0]",
            "[4, 1, 2, 2]",
            "[4, 1, 2, 2]",
            "[1, 1e13]",
            "[A]",
            "[A, v]",
        ],
        *['list(a=1, b="x")', "[[1], []]", '["a", "b"]'],
    ],
}
# Names that Python functions use for parameters of their own.
_AWKWARD_NAMES = ["session", "self", "name", "values", "named", "lower__tail", "class", "df", "df1", "sd"]


def inputs():
    return {
        "A": np.arange(1.0, 13).reshape(4, 3),
        "Q": np.eye(4) * 3 + 1,
        "v": np.array([2.0, 1, 4, 2]),
        "one": np.ones((1, 1)),
        "odd": np.array([[np.nan, 1], [np.inf, -0.0], [-np.inf, 1e-320], [3, 2]]),
        "S": scipy.sparse.csr_array(([1.0, np.nan, 2], ([0, 2, 3], [1, 1, 3])), shape=(4, 4)),
    }


def own_scripts():
    files = [*Path(partita.__file__).parent.rglob("*.dml"), *Path(__file__).parents[1].glob("examples/*.dml")]
    texts = [file.read_text() for file in sorted(files)]
    for file in sorted((Path(__file__).parent / "language" / "fixtures").glob("*.txt")):
        texts += re.findall(r"^== [^\n]*\n(.*?)^-- ", file.read_text(), re.MULTILINE | re.DOTALL)
    return texts


def mutated(random, pieces, others):
    pieces = list(pieces)
    for _ in range(random.choice([1, 1, 2, 4])):
        at, other = (random.randrange(len(pieces) + 1) for _ in range(2))
        new = [[], [random.choice(others)], pieces[other : other + random.choice([1, 1, 1, 6])]]
        pieces[at : at + random.choice([0, 1, 1, 1, 3])] = random.choice(new)
    return pieces


def mutant(random, text):
    """The bytes of a script with a few of its tokens, or of its bytes, changed."""
    if random.random() < 0.25:
        return bytes(mutated(random, text.encode(), range(256)))
    pieces = [piece for piece in _PIECE.findall(text) if not piece.isspace() and piece[0] != "#"]
    alike = [place for place, piece in enumerate(pieces) if piece[0].isalnum()]
    if alike and random.random() < 0.6:  # it is likely to parse, and so to reach the later stages
        pieces[random.choice(alike)] = random.choice([pieces[random.choice(alike)], *VALUES[kinds.LIST]])
    else:
        pieces = mutated(random, pieces, _WORDS)
    return " ".join(pieces).encode()


def value(random, flags=kinds.VALUE, hint=""):
    flag = random.choice([flag for flag in (*VALUES, kinds.STRING) if flag & flags])
    if flag != kinds.STRING:
        return random.choice(VALUES[flag])
    text = random.choice({"function": _LAMBDAS, "spec": _SPECS}.get(hint, _TEXTS))
    if random.random() < (0.7 if hint in ("function", "spec") else 0.1):
        text = "".join(mutated(random, _PIECE.findall(text), [*"()[]{},:.-*+?", "0", "1e9", "null", "x"]))
    return '"' + text.replace("'", '\\"') + '"'


def call(random, name):
    """Statements that call a builtin, mostly with arguments of the types that it asks for."""
    declared = random.choice(BUILTINS[name])
    parameters, rest, named_rest, _ = declared.signature
    arguments, by_name = [], False
    for parameter in [*parameters, *[rest] * random.randrange(3 if rest else 1)]:
        if parameter.required or random.random() < 0.5:
            flags = parameter.type.suits if random.random() < 0.93 else kinds.VALUE
            label = f"{parameter.name}=" * (by_name and parameter is not rest)
            arguments.append(label + value(random, flags, parameter.name))
        else:
            by_name = True
    if named_rest:
        arguments += [
            f"{label}={value(random)}" for label in random.sample(_AWKWARD_NAMES, random.randrange(2))
        ]
    if not name[0].isalpha():
        return f"x = {f' {name} '.join([''] * (len(arguments) == 1) + [f'({a})' for a in arguments])}"
    count = len(declared.results([kinds.UNKNOWN] * len(parameters)))
    text = f"{name}({', '.join(arguments)})"
    results = ", ".join(f"r{place}" for place in range(count))
    return f"[{results}] = {text}; x = [{results}]" if count else f"{text}; x = 0"


class Sentences:
    """Scripts that parse, mix every type, and end: their loops are short and no function calls itself."""

    def __init__(self, random):
        self.random, self.functions = random, []

    def script(self):
        definitions = [self.function(f"f{number}") for number in range(self.random.randrange(3))]
        return "\n".join([*definitions, "a = 2; b = Q; x = 1.5", self.block(2, 4)])

    def function(self, name):
        first, second = self.random.choices([*_TYPES, *["scalar"] * 8], k=2)
        start = "Q = diag(seq(1, 4)); A = Q[, 1:3]; v = seq(4, 1); one = v[1]; odd = Q / 0; S = table(v, v)"
        body = f"{start}; b = Q; x = a\n{self.block(1, 2)}"
        self.functions.append(name)
        default = self.expression(0, "a")
        return f"{name} = function({first} a, scalar b = {default}) return ({second} x) {{{body}}}"

    def block(self, depth, most=2):
        return "\n".join(self.statement(depth) for _ in range(self.random.randint(1, most)))

    def statement(self, depth):
        choice, e = self.random.choice, lambda: self.expression(self.random.randrange(3))
        name, counter = choice("aabbxxy"), f"n{self.random.randrange(10**9)}"
        forms = [
            lambda: f"{name} {choice(['=', '=', '<-', '+='])} {e()};",
            lambda: f"{name} = {e()};",
            lambda: f"b[{self.subscripts()}] {choice(['=', '+='])} {e()};",
            lambda: f"print({e()});",
        ]
        if depth:

            def inner():
                return "{" + self.block(depth - 1) + "}"

            def test():
                return choice(["TRUE", "FALSE", "exists(y)", e()])

            loop = (
                choice(["for", "parfor"]),
                choice("ia"),
                choice(["1:2", "2:1", "seq(1, 2, 0.5)", "seq(1, 0, 1)"]),
            )
            forms += [
                lambda: (
                    f"if ({test()}) {inner()}" + choice(["", f" else if ({test()}) {inner()} else {inner()}"])
                ),
                lambda: "{} ({} in {}".format(*loop) + choice([") ", ", check=0) "]) + inner(),
                lambda: f"{counter} = 0; while ({counter} < 2) {{{counter} += 1; {self.block(depth - 1)}}}",
            ]
        return choice(forms)()

    def subscripts(self):
        return ", ".join(self.random.choices(["", "", "1", "1", "2", "a", "1:2", "a:x"], k=2))

    def expression(self, depth, names="aaabbbxxxyi"):
        choice, inner = self.random.choice, lambda: self.expression(depth - 1)
        if depth <= 0:
            flags = choice([kinds.NUMBER, kinds.NUMBER, kinds.VALUE if len(names) > 1 else kinds.PLAIN])
            return choice([choice(names), choice(names), value(self.random, flags)])
        unary = [
            *self.functions * 4,
            *["t", "sum", "abs", "as.scalar", "as.matrix", "as.integer", "toString", "nrow", "list", "floor"],
        ]
        return choice(
            [
                lambda: f"({inner()} {choice(_OPERATORS)} {inner()})",
                lambda: f"{inner()} + {inner()}",
                lambda: f"({choice('-+!')}{inner()})",
                lambda: f"{choice('bbx')}[{self.subscripts()}]",
                lambda: f"{choice(unary)}({inner()})",
                lambda: f"{choice(['min', 'append', 'cbind'])}({inner()}, {inner()})",
                lambda: f"ifelse({inner()}, {inner()}, {inner()})",
                lambda: f"ifdef($absent, {inner()})",
            ]
        )()
