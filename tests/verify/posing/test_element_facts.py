"""Facts on the elements of arrays: what they let be proved, and that witnesses obey them."""

import numpy as np
import pytest

from refimpl.errors import InputError
from tests.verify.pairs import checker_says, edited, messages, proof_of, prove_c

EACH = "for (int i = 0; i < m; i++) "
GATHER = "int m, int n, const int at[m], const float x[n], float y[m]"
PICK = EACH + "y[i] = x[at[i]];"
IN_RANGE = ("0 <= at[i] < n",)
SPARSE = "int m, int n, int z, const int row[m + 1], const int col[z], const float v[z], const float x[n], float y[m]"
ROWS = EACH + "for (int j = row[i]; j < row[i + 1]; j++) y[i] += v[j] * x[col[j]];"
SORTED = ("row[0] == 0", "row[m] == z", "row[i] <= row[i + 1]", "0 <= col[k] < n")
PAIR = "int m, const float a[m], const float b[m], float y[m]"


def prove(*texts, **options):
    return prove_c(*texts, timeout=None, **options)


def inputs(result):
    return result.counterexample.inputs["before"]


def test_a_gather_is_safe_with_the_fact_that_is_suggested_for_it():
    result = prove(GATHER, PICK)
    assert result.verdict == "unsafe" and "it is safe with --assume '0 <= at[i] < n'" in messages(result)
    result = prove(GATHER, PICK, assume=IN_RANGE)
    assert result.checked and IN_RANGE[0] in result.assumptions


def test_a_fact_that_is_off_by_one_has_a_witness_that_obeys_it():
    found = inputs(prove(GATHER, PICK, assume=("0 <= at[i] <= n", "n >= 40")))
    assert found["at"].min() >= 0 and found["at"].max() == found["n"]


def test_indices_may_pass_through_scratch():
    staged = "int t[m + 1];" + EACH + "t[i] = at[i];" + EACH + "y[i] = x[t[i]];"
    assert prove(GATHER, PICK, staged, assume=IN_RANGE).verdict == "equivalent"
    wrong = prove(GATHER, PICK, edited(staged, "x[t[i]]", "x[t[i] / 2]"), assume=IN_RANGE)
    assert wrong.verdict == "different" and (inputs(wrong)["at"] < inputs(wrong)["n"]).all()


@pytest.mark.parametrize(
    ("test", "subscript", "verdict"),
    [
        ("0 <= at[i] && at[i] < n", "at[i]", "equivalent"),
        ("(unsigned)at[i] < (unsigned)n", "at[i]", "equivalent"),
        ("0 <= at[i] && at[i] < n / 4", "at[i] * 4 + 3", "equivalent"),
        ("0 <= at[i] && at[i] * 4 < n", "at[i] * 4", "unsafe"),  # the product wraps
        ("at[i] < n", "at[i]", "unsafe"),
    ],
)
def test_a_gather_behind_its_own_test(test, subscript, verdict):
    assert prove(GATHER, f"{EACH} if ({test}) y[i] = x[{subscript}];").verdict == verdict


def test_rows_of_any_width_are_gathered_in_either_type():
    signature = "int m, int n, int d, const int at[m], const float x[n * d], float y[m][d]"
    plain = EACH + "for (int j = 0; j < d; j++) y[i][j] = x[at[i] * d + j];"
    wide = EACH + "{ const float *p = x + (long)at[i] * d; for (int j = 0; j < d; j++) y[i][j] = p[j]; }"
    assert prove(signature, plain, wide, assume=IN_RANGE).verdict == "equivalent"


def test_scatter_add():
    signature = "int m, int n, const int at[m], const int x[m], int y[n]"
    forwards, backwards = EACH + "y[at[i]] += x[i];", "for (int i = m - 1; i >= 0; i--) y[at[i]] += x[i];"
    assert prove(signature, forwards, backwards, assume=IN_RANGE).verdict == "equivalent"
    last_wins = (edited(body, "+=", "=") for body in (forwards, backwards))
    assert prove(signature, *last_wins, assume=IN_RANGE).verdict == "different"


def test_sparse_rows_are_bounded_by_their_order():
    held = EACH + "{ float s = y[i]; int end = row[i + 1]; for (int j = row[i]; j < end; j++) s += v[j] * x[col[j]];"
    assert prove(SPARSE, ROWS, held + "y[i] = s; }", assume=SORTED).verdict == "equivalent"
    wrong = prove(SPARSE, ROWS, edited(ROWS, "j = row[i]", "j = row[i] + 1"), assume=SORTED)
    row = inputs(wrong)["row"]
    assert wrong.verdict == "different" and row[0] == 0 and row[-1] == inputs(wrong)["z"] and (np.diff(row) >= 0).all()
    assert "it is safe with --assume '0 <= row[i] <= z'" in messages(prove(SPARSE, ROWS, assume=SORTED[3:]))


@pytest.mark.parametrize("sizes", [(), ("m == 2",)])
def test_a_fact_on_two_arrays_holds_at_one_position(sizes):
    method, fact = "bounded" if sizes else "auto", ("a[i] < b[i]", *sizes)
    least = EACH + "y[i] = a[i] < b[i] ? a[i] : b[i];"
    assert prove(PAIR, least, EACH + "y[i] = a[i];", assume=fact, method=method).verdict == "equivalent"
    wrong = prove(PAIR, edited(least, "< b[i] ?", "< b[0] ?"), EACH + "y[i] = a[i];", assume=fact, method=method)
    assert wrong.verdict == "different" and (inputs(wrong)["a"] < inputs(wrong)["b"]).all()


def test_a_fact_on_one_element_says_nothing_of_the_others():
    signature, fact = "int m, int y[m]", ("y[0] >= 0",)
    assert prove(signature, "y[0] = abs(y[0]);", "", assume=fact).verdict == "equivalent"
    wrong = prove(signature, EACH + "y[i] = y[i] < 0 ? 0 : y[i];", "", assume=fact)
    assert wrong.verdict == "different" and inputs(wrong)["y"][0] >= 0


def test_a_fact_says_nothing_of_an_empty_array():
    result = prove(GATHER.replace("y[m]", "y[1]"), "y[0] = x[0];" + PICK.replace("y[i]", "y[0]"), assume=IN_RANGE)
    assert result.verdict == "unsafe" and result.counterexample.sizes == {"m": 0, "n": 0}


def test_the_checker_takes_no_fact_from_the_proof():
    proof = proof_of(GATHER, PICK, PICK, assume=IN_RANGE)
    assert checker_says(GATHER, PICK, PICK, proof, assume=IN_RANGE).checked
    assert "out-of-bounds" in messages(checker_says(GATHER, PICK, PICK, proof, assume=("0 <= at[i] <= n",)))[0]


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        (["n < at[i] < n"], "no elements meet"),
        (["x[i] < 0", "x[j] > 1"], "no elements meet"),
        (["m == 9", "n == 4", "0 <= at[i] < n", "at[i] < at[i + 1]"], "no elements meet"),
        (["at < n"], "takes one subscript"),
        (["x[at[i]] > 0"], "cannot hold an element"),
        (["x[i * j] > 0"], "needs a subscript of its own"),
        (["x[i] % 2 == 0"], "holds floats"),
        (["w[i] > 0"], "'w' is not an array; the arrays are at, x, y"),
    ],
)
def test_bad_facts(facts, cause):
    with pytest.raises(InputError, match=cause):
        prove(GATHER, PICK, assume=tuple(facts))


def test_a_fact_on_an_optional_array_does_not_rule_out_null():
    signature = GATHER.replace("at[m]", "*at")
    before, options = EACH + "y[i] = at ? x[at[i]] : 0;", {"shapes": {"at": "m"}, "assume": IN_RANGE}
    assert prove(signature, before, before, **options).verdict == "equivalent"
    result = prove(signature, before, edited(before, ": 0", ": 1"), **options)
    assert (result.verdict, result.counterexample.null) == ("different", ("at",))


@pytest.mark.parametrize(
    ("test", "fact"), [("b", "b == NULL || b[0] >= 0"), ("n", "n == 0 || b[0] >= 0"), ("n", "!(n > 0 && b[0] < 0)")]
)
def test_an_element_behind_a_guard_need_not_exist(test, fact):
    signature, options = "int n, const int *b, int y[1]", {"shapes": {"b": "n" if test == "n" else "1"}}
    before = f"y[0] = {test} ? b[0] >= 0 : 0;"
    assert prove(signature, before, before, assume=(fact,), **options).verdict == "equivalent"
    assert prove(signature, before, edited(before, ": 0", ": 1"), assume=(fact,), **options).verdict == "different"
    assert prove(signature, before, "y[0] = 1;", assume=("b[0] >= 0",), **options).verdict == "equivalent"
