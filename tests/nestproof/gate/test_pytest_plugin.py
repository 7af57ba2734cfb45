import subprocess
import sys
from pathlib import Path

from tests.nestproof.cli.files import ILLEGAL_SPEC, SPEC, SUM, manifest, write


def pytest(*flags):
    return subprocess.run([sys.executable, "-m", "pytest", *flags], capture_output=True, text=True).stdout


def test_specs_manifests_and_assertions_run_under_xdist(cli, monkeypatch):
    monkeypatch.setenv("NESTPROOF_TARGET", "host")
    asserting = "from nestproof.testing import assert_equivalent\ndef test_it():\n    assert_equivalent('a.c', 'a.c')\n"
    write(
        good_py=SPEC + 'package.build("built")\n',
        bad_py=ILLEGAL_SPEC,
        broken_py="import nestproof\nraise ValueError(chr(27))\n",
        test_mine_py=asserting,
    )
    write(a_c=SUM, nestproof_toml=manifest('before = "a.c"'), pytest_ini="[pytest]\nnestproof_specs = .\n")
    printed = pytest("-n", "2")
    assert "2 failed, 3 passed" in printed
    assert "FAILED bad.py::wave" in printed and "different: " in printed and "broken.py:2: ValueError: \\x1b" in printed
    assert "good.py::wave: stage 'run' was modelled" in printed
    assert not list(Path().glob("built*"))


def test_an_unrelated_run_collects_no_spec_and_loads_nothing(cli):
    loaded = "sorted(m for m in sys.modules if m.startswith(('nestproof', 'refimpl', 'verify', 'numpy')))"
    write(
        s_py=SPEC,
        test_mine_py=f"import sys\ndef test_it():\n    assert {loaded} == ['nestproof', 'nestproof.pytest_plugin']\n",
    )
    assert " 1 passed in " in pytest("-p", "no:hypothesispytest")
