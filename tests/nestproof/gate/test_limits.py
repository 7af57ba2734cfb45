"""`--timeout` bounds the whole call, and a proof that was stopped never passes."""

import os
import signal
import time

import pytest
import z3

import hexagon_backend
import verify
from nestproof.gate import pipeline
from nestproof.oracle.indirect_sampling import RealPair
from tests.nestproof.cli.files import BACKWARDS, SPEC, SUM, manifest, write
from verify.checker.solver import Solver
from verify.result import Result, Verdict

ENDLESS = "import nestproof\nwhile True:\n    try:\n        pass\n    except Exception:\n        pass\n"


def hang(*_, **__):
    time.sleep(600)


def stages(item):
    return {stage["stage"]: stage for stage in item["stages"]}


def no_memory(*_):
    raise MemoryError


@pytest.mark.parametrize(
    "fate",
    [lambda *_: os.kill(os.getpid(), signal.SIGKILL), lambda *_: os._exit(0), no_memory],
    ids=["killed", "exits", "memory"],
)
def test_a_dead_solver_is_not_the_expected_unknown(cli, monkeypatch, fate):
    write(a_c=SUM, m_toml=manifest('before = "a.c"\nexpect = "unknown"'))
    with monkeypatch.context() as patch:
        patch.setattr(Solver, "__init__", fate)
        done = cli("check")
    assert done.status == 3 and "the solver's process" in done.out and "not the expected 'unknown'" in done.out
    assert "proofs: 1 new" in cli("check").out


def test_z3_out_of_memory_is_not_the_expected_unknown(cli, monkeypatch):
    evaluate = z3.Z3_eval_smtlib2_string

    def fails(context, commands):
        if "(check-sat" in commands:
            raise z3.Z3Exception(b'(error "out of memory")')
        return evaluate(context, commands)

    monkeypatch.setattr(z3, "Z3_eval_smtlib2_string", fails)
    write(a_c=SUM, b_c=BACKWARDS, m_toml=manifest('before = "a.c"\nafter = "b.c"\nexpect = "unknown"'))
    done = cli("check")
    assert done.status == 3 and "ran out of memory" in done.out


def test_only_the_pairs_own_timeout_gives_the_expected_unknown(cli, monkeypatch):
    monkeypatch.setattr(Solver, "__init__", hang)
    pair = 'before = "a.c"\nexpect = "unknown"\nname = '
    write(a_c=SUM, m_toml=manifest(pair + '"own"\ntimeout = 0.01', pair + '"cut"\ntimeout = 500', pair + '"late"'))
    items = cli("check", "--timeout", "2", "--json").json["items"]
    assert [item["state"] for item in items] == ["passed", "unknown", "unknown"]
    reasons = [item["findings"][0]["message"].partition(" ran out")[0] for item in items]
    assert reasons == ["the timeout of 0.01 s", "the timeout of 2 s", "the timeout of 2 s"]


@pytest.mark.parametrize(
    "words", [["check", "endless.py", "s.py"], ["bisect", "s.py", "endless.py"], ["prove", "endless.py"]]
)
def test_reading_counts(cli, words):
    write(endless_py=ENDLESS, s_py=SPEC)
    handler = signal.getsignal(signal.SIGALRM)
    done = cli(*words, "--timeout", "0.3")
    assert done.status == 3 and "the timeout of 0.3 s ran out while reading" in done.out
    assert signal.getsignal(signal.SIGALRM) is handler and signal.getitimer(signal.ITIMER_REAL) == (0, 0)


@pytest.mark.parametrize(
    ("command", "step"),
    [("recheck", "verify.certificate.read_text"), ("check", "nestproof.oracle.discovery.read_text")],
)
def test_reading_a_folder_counts(cli, monkeypatch, command, step):
    write(s_py=SPEC)
    monkeypatch.setattr(step, hang)
    done = cli(command, ".", "--timeout", "0.1")
    assert done.status == 3 and "the timeout of 0.1 s ran out while reading" in done.out


@pytest.mark.parametrize("words", [["check", "slow.py"], ["bisect", "slow.py", "slow.py"], ["prove", "slow.py"]])
def test_the_message_has_the_figure_that_was_given(cli, monkeypatch, words):
    monkeypatch.setattr(Solver, "__init__", hang)
    write(slow_py=f"import time\ntime.sleep(0.1)\n{SPEC}")
    done = cli(*words, "--timeout", "1.2345")
    assert done.status == 3 and "the timeout of 1.2345 s ran out" in done.out


@pytest.mark.parametrize(
    ("owner", "name", "stage", "activity"),
    [(RealPair, "sample", "interpret", "interpreting"), (hexagon_backend, "check", "run", "compiling and running")],
)
def test_the_stages_after_the_proof_count(cli, monkeypatch, owner, name, stage, activity):
    monkeypatch.setattr(verify, "prove", lambda *_: Result(Verdict.EQUIVALENT))
    monkeypatch.setattr(owner, name, hang)
    write(s_py=SPEC)
    done = cli("check", "--timeout", "3", "--json")
    found = stages(done.json["items"][0])
    assert done.status == 3 and found["prove"]["state"] == "passed"
    assert found[stage]["message"] == f"the timeout of 3 s ran out while {activity}"


def test_interpreting_is_bounded_without_the_flag(cli, monkeypatch):
    monkeypatch.setattr(pipeline, "_INTERPRET_SECONDS", 0.1)
    monkeypatch.setattr(RealPair, "sample", hang)
    write(s_py=SPEC)
    done = cli("check")
    assert done.status == 3 and "the timeout of 0.1 s ran out while interpreting" in done.out
