"""Closed streams and shortages give a message and the right status, and never a traceback."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hexagon_backend.tools import toolchain
from tests.nestproof.cli.files import SUM, manifest, write


def in_shell(before, words):
    line = f'{before} exec "$0" -m nestproof {words}'
    return subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("before", "words", "status", "told"),
    [
        ("", "prove a.c a.c <&- >&- 2>&-", 0, ""),
        ("", "show missing.c 2>&-", 2, ""),
        ("ulimit -f 0;", "show missing.c 2> log", 2, ""),
        ("ulimit -f 0;", "--help > log", 2, "cannot write the report"),
        ("ulimit -f 1;", "compare a.c a.c", 2, "has run short"),
        ("ulimit -v 100000;", "prove a.c", 2, "not enough memory"),
    ],
)
def test_in_a_shell(cli, before, words, status, told):
    write(a_c=SUM)
    done = in_shell(before, words)
    assert (done.returncode, done.stdout) == (status, "")
    assert told in done.stderr and "Traceback" not in done.stderr


def test_a_report_can_go_to_standard_output(cli):
    write(a_c=SUM, m_toml=manifest('before = "a.c"'))
    assert in_shell("", "check m.toml --junit log > log").returncode == 0
    assert all(part in Path("log").read_text() for part in ("a.c: passed", "<testsuite", "1 item: 1 passed"))


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
@pytest.mark.parametrize("where", ["refimpl.readers.c.read_c", "verify.prove"])
@pytest.mark.parametrize("words", [("prove", "a.c"), ("check", "m.toml")])
def test_a_shortage_is_no_bug(cli, monkeypatch, words, where, error):
    def fail(*_):
        raise error

    write(a_c=SUM, m_toml=manifest('before = "a.c"'))
    monkeypatch.setattr(where, fail)
    done = cli(*words)
    told = done.out + done.err
    assert done.status == 2 and ("memory" in told or "No space" in told) and "Traceback" not in told


def test_an_emulator_that_cannot_start_refutes_nothing(cli):
    write(a_c=SUM)
    toolchain("qemu")
    done = in_shell("ulimit -v 3000000;", "compare a.c a.c")  # qemu reserves 4 GiB.
    assert done.returncode == 2 and "has run short" in done.stderr


@pytest.mark.parametrize("words", [("show", "a\x1b[2J\u202e.c"), ("show", "b.py"), ("\x1b[2J",)])
def test_control_characters_in_an_error_are_spelled_out(cli, words):
    write(b_py="import nestproof\nraise ValueError(chr(27) + '[2J')\n")
    told = cli(*words).err
    assert "\\x1b[2J" in told and told.strip().isprintable()


@pytest.mark.parametrize("name", ["index.json", "proof.json"])
@pytest.mark.parametrize("make", [os.mkfifo, lambda name: Path(name).write_text("{}")], ids=["FIFO", "file"])
def test_a_certificate_takes_the_place_of_no_other_file(cli, name, make):
    write(a_c=SUM)
    make(name)
    done = cli("prove", "a.c", "--certificate", ".")
    assert done.status == 2 and f"{name}: this is not part of a certificate" in done.err
    assert sorted(os.listdir()) == ["a.c", name]


@pytest.mark.parametrize(
    "words",
    [
        *("prove a.c --certificate", "prove a.c --counterexample", "emit a.c -o", "fuzz --save", "recheck"),
        *("check --cache", "check --junit", "check --html", "show a.c --save", "run a.c --outputs"),
    ],
)
def test_an_empty_name_or_a_source_is_refused_before_any_work(cli, words):
    write(a_c=SUM)
    assert "the name is empty" in cli(*words.split(), "").err
    assert cli(*words.split(), "a.c").err.endswith(("--help')\n", "choose another name\n"))
    assert os.listdir() == ["a.c"] and Path("a.c").read_text() == SUM


def test_one_report_does_not_replace_the_other(cli):
    assert "name the same file" in cli("check", "--junit", "report", "--html", "./report").err


def test_a_fifo_in_a_folder_is_passed_over(cli):
    write(a_c=SUM, m_toml=manifest('before = "a.c"'))
    os.mkfifo("pipe.py")
    assert cli("check", "--timeout", "60").status == 0
