"""Deep programs work through every public name, and the caller's recursion limit is left as it was."""

import resource
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nestproof as acc
from nestproof import ir
from refimpl.recursion import deep_recursion
from tests.nestproof.cli.files import SUM, write

STEPS = 700


def arrays():
    return np.ones(4, np.float32), np.zeros(1, np.float32)


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """Each definition nests all that follow it."""
    steps = "".join(f"float t{n} = x[{n % 4}]; y[0] += t{n};\n" for n in range(STEPS))
    path = tmp_path_factory.mktemp("deep") / "deep.c"
    path.write_text(f"void deep(const float x[4], float y[1]) {{\n{steps}}}\n")
    return acc.load(path)


def add_steps(x, y):
    for n in range(STEPS):
        y[0] += x[n % 4]


CALLS = {
    "run": lambda program: acc.run(program, *arrays()),
    "prove": lambda program: acc.testing.assert_equivalent(program),
    "exact": lambda program: acc.rounding_errors(program, *arrays()),
    "print": str,
    "simplify": ir.simplify,
    "json": lambda program: ir.from_json(ir.to_json(program), "deep.json"),
    "visit": lambda program: ir.Visitor().visit(program),
    "mutate": lambda program: ir.Mutator().mutate(program),
    "displace": lambda program: acc.displace(program, {"x": acc.Indirect((2,), padding=1)}),
    "matches": lambda program: acc.testing.assert_matches(add_steps, program, arrays(), allow_reassociation=True),
    "golden": lambda program: acc.testing.save_golden("golden.npz", program, allow_reassociation=True),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_deep_program_needs_nothing_of_the_caller(cli, deep, call):
    limit, stack = sys.getrecursionlimit(), resource.getrlimit(resource.RLIMIT_STACK)
    assert limit < 10 * STEPS
    CALLS[call](deep)
    assert (sys.getrecursionlimit(), resource.getrlimit(resource.RLIMIT_STACK)) == (limit, stack)


DEEP_TEXTS = """
import resource, threading, nestproof
def load():
    for name in ("a.json", "a.tvm.py", "a.mlir", "a.tir"):
        try:
            nestproof.load(name)
        except nestproof.InputError as error:
            print(error)
stack = resource.getrlimit(resource.RLIMIT_STACK)
(thread := threading.Thread(target=load)).start()
thread.join()
assert resource.getrlimit(resource.RLIMIT_STACK) == stack
"""


def test_text_that_is_too_deep_does_not_crash_a_thread(cli):
    Path("a.json").write_text("[" * 200_000)
    Path("a.tvm.py").write_text("a" + "+a" * 200_000)
    subscript = "%i" + " + %i" * 30_000
    Path("a.mlir").write_text(f"func.func @f(%a: memref<8xi32>, %i: index) {{ affine.load %a[{subscript}] }}")
    Path("a.tir").write_text("primfn() -> () " + "{" * 20_000)
    done = subprocess.run([sys.executable, "-c", DEEP_TEXTS], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count(":1: the nesting") == 2 and done.stdout.count("nesting") == 4


@pytest.mark.filterwarnings("error")
def test_hypothesis_has_nothing_to_warn_of(cli):
    write(a_c=SUM)

    @settings(max_examples=2, deadline=None, database=None)
    @given(st.integers(0, 9))
    def user_test(value):
        y = np.zeros(1, np.float32)
        acc.run(Path("a.c"), np.full(9, value, np.float32), y)
        assert y[0] == 9 * value and acc.prove("a.c", "a.c").verdict == "equivalent"
        with pytest.raises(acc.InputError):
            acc.run("a.c")

    user_test()
    with deep_recursion():  # as under `nestproof fuzz`
        user_test()


def test_the_limit_stays_until_the_last_thread_is_done():
    limit, entered, released = sys.getrecursionlimit(), threading.Event(), threading.Event()

    def walk():
        with deep_recursion():
            entered.set()
            released.wait()

    other = threading.Thread(target=walk)
    with deep_recursion():
        other.start()
        entered.wait()
    while_it_walks = sys.getrecursionlimit()
    released.set()
    other.join()
    assert while_it_walks > limit == sys.getrecursionlimit()
