"""A second round for the solver, where its budget alone stood in the way."""

import pytest

from tests.verify.pairs import c, checker_says
from verify.checker import solver
from verify.checker.terms import queries
from verify.claim import Claim
from verify.options import Options
from verify.strategies.decision import Decision

SIGNATURE = "int n, const uint32_t a[n], const uint32_t b[n], uint32_t y[n]"
EACH = "for (int i = 0; i < n; i++) y[i] = {};"
SUM, BY_CARRIES = EACH.format("a[i] + b[i]"), EACH.format("(a[i] ^ b[i]) + 2 * (a[i] & b[i])")


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setattr(queries, "_BITS", (solver.Attempt("qfbv", 1_000),))
    monkeypatch.setattr(solver, "_LONG", 1_000)
    monkeypatch.setattr(solver, "_PATIENCE", 10_000)


def decided(timeout):
    """In this process, where the budgets are small."""
    programs = (c(f"void f({SIGNATURE}) {{ {body} }}") for body in (SUM, BY_CARRIES))

    def judge(case):
        decision = Decision(case)
        decision.options = Options(timeout=timeout, certificate=True)
        return decision.run()

    return Claim(*programs, Options(timeout=None, certificate=True)).judged(judge)


def test_without_a_timeout_the_budget_ends_the_search():
    assert decided(None).verdict == "unknown"


def test_a_proof_from_the_second_round_says_so_to_the_checker():
    proof = decided(60).proofs["all"]
    assert checker_says(SIGNATURE, SUM, BY_CARRIES, proof).verdict == "equivalent"
    assert checker_says(SIGNATURE, SUM, BY_CARRIES.replace("2 *", "3 *"), proof).verdict == "unknown"
    del proof["method"]["patient"]
    assert checker_says(SIGNATURE, SUM, BY_CARRIES, proof).verdict == "unknown"
