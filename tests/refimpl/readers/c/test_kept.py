"""A program that was kept comes back only where reading would give the same."""

import gzip
from dataclasses import replace
from pathlib import Path

import pytest

from refimpl.errors import InputError
from refimpl.readers.c import CompilerOptions, reading
from refimpl.serialize import to_json
from tests.c_text import read_c

PLAIN = CompilerOptions(include=("first", "second"))
KEEPING = replace(PLAIN, kept_in="kept")
BODY = """
void f(int x[1], int y[1]) { y[0] = K * x[0] + sizeof(long); }
void g(int x[1], int y[1]) { y[0] = 0; }
"""
TEXT = '#include "k.h"\n' + BODY
OPTIONAL = """#define JOIN(a, b) a##b
#pragma clang diagnostic ignored "-Wdeprecated-pragma"
#if JOIN(__has_, include)("flag.h")
#define K 5
#else
#define K 6
#endif"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def read(options, text=TEXT, path="a.c", name="f"):
    return to_json(read_c(text, Path(path), name, options))


@pytest.fixture(autouse=True)
def headers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"first/other.h": "", "second/k.h": "#include <inner.h>\n"})
    write({"second/inner.h": "#ifndef K\n#define K 2\n#endif\n"})


def test_the_same_source_is_not_lowered_again(monkeypatch):
    first = read(KEEPING)
    assert first == read(PLAIN)
    monkeypatch.delattr(reading, "lower_program")
    assert read(KEEPING) == first


@pytest.mark.parametrize("file", ["second/inner.h", "first/inner.h", "first/k.h", "k.h"])
def test_a_header_that_changes_or_comes_to_hide_another(file):
    old = read(KEEPING)
    write({file: "#define K 3\n"})
    assert read(KEEPING) == read(PLAIN) != old


def test_a_header_that_goes():
    read(KEEPING)
    Path("second/inner.h").unlink()
    with pytest.raises(InputError, match=r"'inner\.h' is not found"):
        read(KEEPING)


def test_a_header_that_is_only_looked_for():
    old = read(KEEPING, OPTIONAL + BODY)
    write({"first/flag.h": ""})
    assert read(KEEPING, OPTIONAL + BODY) == read(PLAIN, OPTIONAL + BODY) != old


def test_a_header_that_only_c23_reaches():
    text = "#if __STDC_VERSION__ > 201710L\n#include <k.h>\n#endif" + BODY
    old = read(KEEPING, text)
    write({"second/k.h": "#define K 3\n"})
    assert read(KEEPING, text) == read(PLAIN, text) != old


def test_a_header_that_is_edited_during_the_reading(monkeypatch):
    old, read_unit = read(PLAIN), reading.read_unit
    with monkeypatch.context() as patch:
        patch.setattr(reading, "read_unit", lambda *given: write({"k.h": "#define K 3\n"}) or read_unit(*given))
        assert read(KEEPING) != old
    Path("k.h").unlink()
    assert read(KEEPING) == old


@pytest.mark.parametrize("other", [{"define": ("K=3",)}, {"target": "hexagon"}, {"in_place": (("y", "x"),)}], ids=str)
def test_other_options(other):
    assert read(KEEPING) != read(replace(KEEPING, **other)) == read(replace(PLAIN, **other))


@pytest.mark.parametrize("other", [{"name": "g"}, {"path": "b.c"}, {"text": "\n" + TEXT}], ids=["name", "file", "line"])
def test_another_function_or_place(other):
    assert read(KEEPING) != read(KEEPING, **other) == read(PLAIN, **other)


def test_an_entry_that_is_damaged_or_renamed_is_a_miss():
    right = read(KEEPING)
    (entry,) = Path("kept").iterdir()
    whole = entry.read_bytes()
    read(KEEPING, name="g")
    (other,) = set(Path("kept").iterdir()) - {entry}
    altered = gzip.compress(gzip.decompress(whole).replace(b'"value": 2', b'"value": 3'))[:-8] + whole[-8:]
    for content in (b"", whole[:-20], whole[:40] + bytes(9) + whole[49:], altered, other.read_bytes()):
        entry.write_bytes(content)
        assert read(KEEPING) == right
