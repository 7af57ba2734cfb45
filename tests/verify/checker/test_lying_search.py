"""For each rule, a search that lies, and the obligation that catches it."""

import copy
import re
from dataclasses import dataclass, field

import pytest

from refimpl.ir import Allocate, Assert, Block, Const, DType, For, Free, LoopKind, Program, Var, build
from tests.refimpl.interpreter.programs import buffer, load, loop, store
from tests.refimpl.readers.halide import texts as halide_texts
from tests.verify.pairs import checker_says, edited, proof_of
from verify.claim import Claim
from verify.options import Options
from verify.prover import prove
from verify.recheck import check_proofs

EACH = "for (int i = 0; i < n; i++) "
GRID = EACH + "for (int j = 0; j < m; j++) "
VECTOR, TOTAL = "int n, const float x[n], float y[n]", "int n, const float x[n], float y[1]"
INTEGERS, MATRIX = "int n, const int32_t x[n], int32_t y[n]", "int n, int m, const float x[n][m], float y[n][m]"
SUM = EACH + "y[0] += x[i];"
BACKWARDS = "for (int i = n - 1; i >= 0; i--) y[0] += x[i];"
TILES = """for (int b = 0; b < n; b += T) for (int i = 1; i < n; i++)
    for (int j = b; j < b + T && j < n; j++) u[i][j] = u[i - 1][j] + 1;"""
UNTILED = "for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) u[i][j] = u[i - 1][j] + 1;"
UNROLLED = " ".join(f"y[{k}] = x[{k}] * 3;" for k in range(8))
SCALARS = " ".join(f"float t{k} = x[{k}] * 3;" for k in range(8)) + " ".join(f"y[{k}] = t{k};" for k in range(8))
EIGHT = "const float x[8], float y[8]", "for (int i = 0; i < 8; i++) y[i] = x[i] * 3;"
FUSED = "for (int k = 0; k < n * m; k++) y[k / m][k % m] = x[k / m][k % m];"
PADDED = "for (int i = 0; i < n + 1; i++) y[0] += (i < n ? w[i] : 0) * x[i < n ? i : 0];"
PRODUCT = "int n, const float w[n], const float x[n + 1], float y[1]", EACH + "y[0] += w[i] * x[i];"
STENCIL = "int T, int n, float u[n]", "for (int t = 0; t < T; t++) for (int i = 1; i < n - 1; i++) u[i] += u[i + 1];"
SKEWED = """for (int d0 = 0; d0 < n + T; d0 += 4) for (int t = 0; t < T; t++) for (int d = d0; d < d0 + 4; d++)
    if (d - t >= 1 && d - t < n - 1) u[d - t] += u[d - t + 1];"""
WORDS = "int n, const int32_t x[n][8], int32_t y[1]", EACH + "for (int j = 0; j < 8; j++) y[0] += x[i][j];"
HALVING = f"""int32_t s[8] = {{0}}, t[4], u[2]; {EACH} for (int j = 0; j < 8; j++) s[j] += x[i][j];
    for (int j = 0; j < 4; j++) t[j] = s[j] + s[j + 4]; for (int j = 0; j < 2; j++) u[j] = t[j] + t[j + 2];
    y[0] += u[0] + u[1];"""
FILL = "float t[256]; for (int v = 0; v < 256; v++) t[v] = expf(v);"


@dataclass(frozen=True)
class Lie:
    """The honest proof of the pair is offered with `changes`, and for AFTER with `edit` made."""

    signature: str
    before: str
    after: str
    caught: str
    changes: dict = field(default_factory=dict)
    edit: tuple = ()
    options: dict = field(default_factory=dict)


def writes(writer, *at, where="True"):
    return {"where": where, "writer": writer, "at": list(at)}


TWICE = EACH + "for (int k = 0; k < 2; k++) y[i] = x[i] + k;"
LIES = {
    "safe: an access out of bounds": Lie(VECTOR, *[EACH + "y[i] = x[i];"] * 2, "within bounds", edit=("< n", "<= n")),
    "safe: a race": Lie(TOTAL, SUM, SUM, "do not race", edit=("for", "\n#pragma omp parallel for\nfor")),
    "safe: a use after free": Lie(
        VECTOR,
        EACH + "y[i] = 1;",
        "float *t = malloc(4); t[0] = 1;" + EACH + "y[i] = t[0]; free(t);",
        "after its free",
        edit=("y[i] = t[0]; free(t);", "{ y[i] = t[0]; free(t); }"),
    ),
    "defined: a divisor that may be 0": Lie(
        INTEGERS, *[EACH + "y[i] = 7 / (x[i] | 1);"] * 2, "division-by-zero", edit=("| 1", "| 0 | x[0]")
    ),
    "last writer: one that does not run": Lie(
        VECTOR, TWICE, TWICE, "writes its cell earlier", {("last writer", "a.out0", 0, "at", 1): "2"}
    ),
    "last writer: one that is overwritten": Lie(
        VECTOR, TWICE, TWICE, "does not come between", {("last writer", "a.out0", 0, "at", 1): "0"}
    ),
    "last writer: none, though there is one": Lie(
        VECTOR, TWICE, TWICE, "does not come between", {("last writer", "a.out0"): [{"where": "True"}]}
    ),
    "last writer: a case is left out": Lie(
        VECTOR, TWICE, TWICE, "some case", {("last writer", "a.out0", 0, "where"): "out0_d0 >= 1"}
    ),
    "step: a relation that holds nowhere": Lie(
        VECTOR, *[EACH + "y[i] = x[i] * 3;"] * 2, "meet only where", {("step", "a1.1 b1.1"): "False"}, ("* 3", "* 4")
    ),
    "step: a relation that holds everywhere": Lie(
        VECTOR, *[EACH + "y[i] = x[i] * 3;"] * 2, "not shown equal", {("step", "a1.1 b1.1"): "True"}
    ),
    "step: a relation that is not inductive": Lie(
        TOTAL, SUM, SUM, "meet only where", {("step", "a1.2 b1.2"): "i_a0 == i_b0 and i_a0 == n_0 - 1"}
    ),
    "identity: two elements taken for one": Lie(
        INTEGERS,
        EACH + "y[i] = x[i] * 2;",
        EACH + "y[i] = x[i] << 1;",
        "one value",
        {("identity", "*", "same"): [{"tip": 2, "as": 0}]},
        ("x[i]", "x[n - 1 - i]"),
    ),
    "identity: an index taken for a constant": Lie(
        INTEGERS,
        EACH + "y[i] = (i + x[i]) * 2;",
        EACH + "y[i] = (i + x[i]) << 1;",
        "one value",
        {("identity", "*", "constants"): [{"tip": 0, "at": 0}]},
    ),
    "equal: two terms that differ": Lie(
        INTEGERS,
        EACH + "y[i] = x[i] / 8 - (x[i] % 8 < 0);",
        EACH + "y[i] = x[i] >> 3;",
        "the same bits",
        {("equal",): "anything"},
        (">> 3", ">> 2"),
    ),
    "members: a step is left out": Lie(
        TOTAL, SUM, BACKWARDS, "each operand is a member", {("members", "a1.2 add", "a1.2"): "i_a0_member >= 1"}
    ),
    "members: steps of another sum are let in": Lie(
        "int n, int m, const float x[n][m], float y[n]",
        GRID + "y[i] += x[i][j];",
        EACH + "for (int j = m - 1; j >= 0; j--) y[i] += x[i][j];",
        "every member is used",
        {("members", "a2.2 add", "a2.2"): "True"},
    ),
    "flatten: a recurrence that does not add up": Lie(
        TOTAL, SUM, BACKWARDS.replace("+= x[i]", "= x[i] + y[0]"), "scales its results", edit=("+ y[0]", "- y[0]")
    ),
    "sum: some terms are in no group": Lie(
        TOTAL, SUM, BACKWARDS, "in one group", {("groups", "*", 1, 0, 0, "where"): "i_a0_member_t0 >= 1"}
    ),
    "pair: a term has no partner": Lie(
        TOTAL, SUM, BACKWARDS, "has a partner", {("pair", "out0/add/1.0/1", "inverses"): [["key0 + 1"]]}
    ),
    "pair: many terms share a partner": Lie(
        TOTAL,
        SUM,
        BACKWARDS,
        "no two terms",
        {("pair", f"out0/add/1.0/{n}"): {"key": ["0"], "inverses": [["0"]]} for n in (0, 1)},
    ),
    "count: a term is added less often": Lie(
        "int n, int m, const int32_t x[n], int32_t y[1]",
        GRID + "y[0] += x[i];",
        EACH + "y[0] += m * x[i];",
        "equally often",
        edit=("m * x[i]", "n * x[i]"),
    ),
    "points: an interval is too short": Lie(
        "int n, int m, const int32_t x[n], int32_t y[1]",
        GRID + "y[0] += x[i];",
        EACH + "y[0] += m * x[i];",
        "fills an interval",
        {("points", "*", "ends", 1): "m_1 - 2"},
    ),
    "finite: an element that BEFORE never reads": Lie(
        *PRODUCT,
        PADDED,
        "not partners",
        edit=("? i : 0]", "? i : n]"),
        options={"assume": ("n >= 1",)},
    ),
    "table: a statement that fills none": Lie(
        "int n, const uint8_t x[n], float y[n]",
        EACH + "y[i] = expf(x[i]);",
        FILL + EACH + "y[i] = t[x[i]];",
        "filling a table",
        edit=("t[v] = expf(v);", "t[v / 2 * 2] = expf(v);"),
    ),
    "table: one that has changed since": Lie(
        "int n, const uint8_t x[n], float y[n]",
        EACH + "y[i] = expf(x[i]);",
        FILL + EACH + "y[i] = t[x[i]];",
        "depends on data",
        edit=("expf(v);", "expf(v); t[7] = 0;"),
    ),
    "fold: a tree that takes a lane twice": Lie(
        *WORDS, HALVING, "a fold lacks|not the proposed", edit=("j + 2", "j + 1")
    ),
    "fold: a tree that may divide by zero": Lie(
        *WORDS, HALVING, "may fault", edit=("u[0] + u[1]", "u[0] + (u[1] + 0 * (int)((unsigned)u[0] / u[1]))")
    ),
    "fold: a tree that tests an unwritten cell": Lie(
        *WORDS,
        HALVING.replace("s[8] = {0}, t[4], u[2];", "s[9], t[4], u[2]; for (int j = 0; j < 8; j++) s[j] = 0;"),
        "a fold lacks",
        edit=("u[0] + u[1]", "u[0] + u[1] * (s[8] >= INT32_MIN)"),
    ),
    "fold: a tree of another operator": Lie(*WORDS, HALVING, "not the proposed", {("fold", "after", 0, "op"): "xor"}),
    "step: operands crossed that do not commute": Lie(
        VECTOR, EACH + "y[i] = x[i] + y[i];", EACH + "y[i] = y[i] + x[i];", "not shown equal", edit=("+ x", "- x")
    ),
    "reshape: a cell at another position": Lie(
        MATRIX,
        GRID + "y[i][j] = x[i][j];",
        GRID + "(&y[0][0])[i * m + j] = x[i][j];",
        "the proposed cell",
        edit=("i * m + j", "j * n + i"),
    ),
    "restate: a quotient that is another": Lie(
        MATRIX, GRID + "y[i][j] = x[i][j];", FUSED, "the proposed way", {("restate", "*"): "0"}
    ),
    "split: a radix that may be 0": Lie(
        MATRIX,
        GRID + "y[i][j] = x[i][j];",
        FUSED,
        "those digits",
        {("reindex", "after_safety", "*", "split", "radices"): ["m_1 - 1"]},
    ),
    "fuse: points beyond their tile": Lie(
        "int n, int T, float u[n][n]",
        UNTILED,
        TILES,
        "within its tile",
        edit=("j < b + T", "j < b + T + 1"),
        options={"assume": ("T >= 1",)},
    ),
    "untile: a dependence between tiles": Lie(
        "int n, int T, float u[n][n + 1]",
        UNTILED.replace("[j] + 1", "[j + 0] + 1"),
        TILES.replace("[j] + 1", "[j + 0] + 1"),
        "stays before",
        {("restate",): {}},
        ("[j + 0]", "[j + 1]"),
        {"assume": ("T >= 1",)},
    ),
    "determine: a tile that skips a point": Lie(*STENCIL, SKEWED, "all of its new domain", edit=("d0 + 4", "d0 + 3")),
    "determine: tiles that overlap": Lie(*STENCIL, SKEWED, "follow from the others", edit=("d0 + 4", "d0 + 5")),
    "roll: a copy with another subscript": Lie(*EIGHT, UNROLLED, "its template", edit=("x[5]", "x[4]")),
    "roll: a copy with another constant": Lie(*EIGHT, UNROLLED, "one outline", edit=("x[5] * 3", "x[5] * 4")),
    "stack: two scalars in one row": Lie(
        *EIGHT, SCALARS, "do not stack", {("reindex", "after_values", 0, "stack", 0, "*"): [0]}
    ),
    "run: a difference at fixed sizes": Lie(
        *EIGHT, UNROLLED, "neither shown equal", edit=("x[5]", "x[4]"), options={"method": "bounded"}
    ),
    "run: sizes that are not fixed": Lie(
        VECTOR,
        *[EACH + "y[i] = x[i];"] * 2,
        "fixed sizes",
        {("method", "values"): "bounded", ("run",): {"iterations": 9}},
    ),
}


class Anything(dict):
    """Proposes, for any two terms, that the solver can show them equal."""

    def get(self, name, default=None):
        return {"hidden": []}


def changed(value, path, new):
    """A star in `path` stands for each key."""
    if not path:
        return Anything() if new == "anything" else new
    value = copy.copy(value)
    keys = range(len(value)) if isinstance(value, list) else list(value)
    for key in keys if path[0] == "*" else [path[0]] * (path[0] in keys or len(path) == 1):
        value[key] = changed(value[key] if path[1:] else None, path[1:], new)
    return value


@pytest.mark.parametrize("name", LIES)
def test_a_lie_is_caught(name):
    lie = LIES[name]
    proof = honest = proof_of(lie.signature, lie.before, lie.after, **lie.options)
    assert checker_says(lie.signature, lie.before, lie.after, honest, **lie.options).checked
    for path, new in lie.changes.items():
        proof = changed(proof, path, new)
        assert proof != honest
    after = edited(lie.after, *lie.edit) if lie.edit else lie.after
    result = checker_says(lie.signature, lie.before, after, proof, **lie.options)
    assert result.verdict == "unknown" and re.search(lie.caught, result.findings[0].message), result.findings


@pytest.mark.parametrize(
    ("steps", "caught"),
    [
        ([{"determine": {"a2": {"values": {"k_a1": "i_a0"}, "domain": "i_a0 < n_0"}}}], None),
        (
            [
                {"determine": {"a3": {"values": {"k_a1": "i_a0"}, "domain": "i_a0 < n_0"}}},
                {"split": {"loop": "k_a1", "radices": ["2"]}},
            ],
            "compared with other counters",
        ),
        (
            [
                {"determine": {"a3": {"values": {"k_a1": "i_a0"}, "domain": "i_a0 < n_0"}}},
                {"split": {"loop": "i_a0", "radices": ["2"]}},
            ],
            "compared with other counters",
        ),
        ([{"determine": {"a4": {"values": {"k_a1": "0", "i_a0": "0"}, "domain": "n_0 >= 1"}}}], "a constant in a time"),
    ],
)
def test_true_steps_may_not_leave_times_that_do_not_line_up(steps, caught):
    body = EACH + "for (int k = i; k <= i; k++) { y[i] = x[i]; y[i] = 1; if (i == 0) y[0] = 2; }"
    proof = proof_of(VECTOR, body, body) | {"reindex": {"after_values": steps}}
    result = checker_says(VECTOR, body, body, proof)
    assert result.checked if caught is None else caught in result.findings[0].message


def test_a_time_does_not_become_constant_in_two_steps():
    body = EACH + "for (int j = 2 * i; j <= 2 * i; j++) for (int k = 0; k <= j % 2; k++) y[i] = x[i];"
    first = {"values": {"k_a2": "j_a1 % 2"}, "domain": "i_a0 < n_0 and j_a1 == 2 * i_a0"}
    second = {"values": {"j_a1": "2 * i_a0"}, "domain": "i_a0 < n_0"}
    steps = [{"determine": {"a3": first}}, {"determine": {"a3": second}}]
    proof = proof_of(VECTOR, body, body) | {"reindex": {"after_values": steps}}
    assert "a constant in a time" in checker_says(VECTOR, body, body, proof).findings[0].message


def test_a_fold_does_not_hide_a_nan_from_a_cast():
    signature = "const float x[1], int y[1]"
    body = "float t[1]; t[0] = x[0]; float v = t[0]; v = v < 0 ? 0 : v; y[0] = v > 9 ? 9 : v;"
    proof = proof_of(signature, *[body.replace("= t[0]", "= fmaxf(t[0], -INFINITY)")] * 2)
    lane = {"input": 0, "start": 0, "step": 1, "count": 1}
    fold = [{"body": 0, "first": 2, "last": 2, "part": 0, "op": "fmax", "runs": [lane]}]
    result = checker_says(signature, body, body, proof | {"fold": {"before": fold, "after": fold}})
    assert "does not end in a loop" in result.findings[0].message


def test_two_terms_that_are_followed_as_one_have_no_order():
    signature, start = "const float x[2], float y[1]", "float t[2]; for (int i = 0; i < 2; i++) t[i] = x[i] * 3;"
    before, after = start + "y[0] = fminf(t[0], t[1]);", start + "y[0] = fminf(t[1], t[0]);"
    proof = proof_of(signature, after, after) | {
        "summed": {"a2.2": "fmin"},
        "sum": {"out0/fmin": {"opened": dict.fromkeys(["a2.2", "b2.2", "a1.1", "b1.1"], 0), "by": "pairing"}},
        "groups": {"out0/fmin": [[[{"batch": 0, "where": "True"}], [{"batch": 1, "where": "True"}]]]},
        "pair": {
            "out0/fmin/0.0/0": {"key": ["1 - half_t0_g0"], "inverses": [["1 - key0"]]},
            "out0/fmin/0.0/1": {"key": ["half_t0_g1"], "inverses": [["key0"]]},
        },
        "identity": {"out0/fmin/terms0": {"same": [{"tip": 2, "as": 0}], "constants": [], "indices": {}}},
    }
    writers = proof["last writer"]
    writers["b2.0"], writers["b2.1"] = writers["b2.1"], writers["b2.0"]
    result = checker_says(signature, before, after, proof)
    assert result.verdict == "reassociated", result.findings  # of two zeros, each side gives another


def test_threads_do_not_agree_by_another_program_s_proof():
    def threads(second):
        stores = "parallel (t, 0, 2) {\n res[0] = img[0] + " + second + "\n}"
        return halide_texts.read(stores, halide_texts.LINES, ["0 < img.extent.0", "0 < res.extent.0"])

    proofs = prove(threads("img[t/2]"), None, Options(timeout=None, certificate=True)).proofs
    assert proofs["all"]["agree"]["before"]["step"]
    assert check_proofs(Claim(threads("img[t/2]"), None, Options(timeout=None)), proofs).checked
    lied_about = check_proofs(Claim(threads("img[min(t, img.extent.0 + -1)]"), None, Options(timeout=None)), proofs)
    assert not lied_about.checked and "not shown" in lied_about.findings[0].message


def test_a_table_hides_neither_a_free_nor_a_race():
    t, x, y = (buffer(name, 256, dtype=DType.uint8) for name in "txy")
    v, i = Var("v"), Var("i")
    fill, look_up = loop(v, 256, store(t, [v], build.cast(v, DType.uint8))), store(y, [i], load(t, load(x, i)))

    def complaint(kind, first):
        each = For(i, Const(0), Const(256), Block((first, look_up)), kind)
        proof = {"method": {"values": "polyhedral"}, "table": {"before": [{"block": 0, "statement": 0}]}}
        claim = Claim(Program("f", (x, y), Allocate(t, each)), None, Options(timeout=None))
        return check_proofs(claim, {"all": proof}).findings[0].message

    assert "last writer" in complaint(LoopKind.SERIAL, fill)  # the table itself is accepted
    assert "filling a table" in complaint(LoopKind.SERIAL, Block((fill, Assert(build.TRUE, "", Free(t)))))
    assert "share a table" in complaint(LoopKind.CONCURRENT, fill)


def test_a_parallel_loop_is_not_fused_into_one_that_may_overlap():
    y, i, j = buffer("y", 2), Var("i"), Var("j")
    inner = For(j, Const(0), Const(2), store(y, [i], 1.0), LoopKind.PARALLEL)
    claim = Claim(
        Program("f", (y,), For(i, Const(0), Const(2), inner, LoopKind.CONCURRENT)), None, Options(timeout=None)
    )
    fuse = {"loop": "i_b0", "width": "2", "starts": {"j_b1": "0"}}
    proof = {"method": {"values": "polyhedral"}, "reindex": {"before_safety": [{"fuse": fuse}]}}
    assert "only once they are shown safe" in check_proofs(claim, {"all": proof}).findings[0].message
