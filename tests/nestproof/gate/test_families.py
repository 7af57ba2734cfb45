"""A library in one manifest: families, their table, the cache and GitHub's annotations."""

from pathlib import Path

import pytest

from nestproof.oracle.discovery import find_sources, read_claims
from nestproof.reports.github import annotation_lines

MANIFEST = """version = 2
[defaults]
include = ["include"]
assume = ["n >= 1"]

[[pair]]
name = "twice"
before = "plain.c"
after = ["twice/*.c", "many.c:twice_*"]
exclude = "*draft*"
shapes = {x = "n", y = "n"}

[[pair.variant]]
after = "twice/pairs.c"
assume = ["n % 2 == 0"]
shapes = {x = "n + 1"}
"""


def kernel(name, body, step=1):
    return f"void {name}(int n, const int *x, int *y) {{\n for (int i = 0; i < n; i += {step})\n {{ {body} }} }}\n"


@pytest.fixture
def library(cli):
    Path("twice").mkdir(), Path("include").mkdir()
    files = {
        "nestproof.toml": MANIFEST,
        "include/factor.h": '#include "inner.h"\n',
        "include/inner.h": "#define FACTOR 2\n",
        "plain.c": kernel("plain", "y[i] = 2 * x[i];"),
        "many.c": kernel("twice_sum", "y[i] = x[i] + x[i];") + kernel("thrice", "y[i] = 3 * x[i];"),
        "twice/macro.c": "#include <factor.h>\n" + kernel("f", "y[i] = FACTOR * x[i];"),
        "twice/pairs.c": kernel("f", "y[i] = 2 * x[i]; y[i + 1] = 2 * x[i + 1];", 2),
        "twice/ahead.c": kernel("f", "y[i] = 2 * x[i + 1];"),
        "twice/broken.c": "\n#error 50%, ##[error]\n",
        "twice/draft.c": "",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    return cli


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_variant_adds_to_its_family_and_that_to_the_defaults(library, jobs):
    claims = {claim.name: claim for claim in read_claims("nestproof.toml", 7, jobs)}
    files = ["twice/ahead.c", "twice/broken.c", "twice/macro.c", "many.c:twice_sum", "twice/pairs.c"]
    assert list(claims) == [f"twice[{file}]" for file in files]
    assert claims["twice[twice/broken.c]"].error.position.line == 2
    plain, special = (claims[f"twice[twice/{name}.c]"].options for name in ("macro", "pairs"))
    assert (plain.assume, plain.shapes, plain.timeout) == (("n >= 1",), {"x": "n", "y": "n"}, 7)
    assert (special.assume, special.shapes) == (("n >= 1", "n % 2 == 0"), {"x": "n + 1", "y": "n"})


def test_one_table_and_a_cache_that_follows_headers(library, monkeypatch):
    lines = [line.split() for line in library("check", "-q").out.splitlines()]
    assert ["twice", "3", "1", "0", "1"] in lines and not any(line[-1:] == ["passed"] for line in lines)
    with monkeypatch.context() as patch:
        patch.delattr("refimpl.readers.c.reading.lower_program")
        assert library("check", "--json", "-j", "2").json["proofs"] == {"new": 0, "cached": 4}
    Path("include/inner.h").write_text("#define FACTOR 3\n")
    report = library("check", "--json").json
    assert report["proofs"] == {"new": 1, "cached": 3}
    assert report["families"] == {"twice": {"proved": 2, "refuted": 2, "unknown": 0, "not read": 1}}


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('after = "twice/pairs.c"', "", 13, "'after' is missing"),
        ('after = "twice/pairs.c"', 'after = "none/*.c"', 13, "no file matches"),
        ("twice_*", "half_*", 6, "matches no function"),
        ("*draft*", "*", 13, "that is not excluded"),
        ("include =", "before =", 2, "unknown key 'before'"),
        ('["twice/*.c", "many.c:twice_*"]', "[]", 6, "a string or a list"),
        ("[[pair.variant]]", "[pair.variant]", 6, "written [[pair.variant]]"),
    ],
)
def test_a_mistake_is_named_with_its_line(library, old, new, line, cause):
    Path("nestproof.toml").write_text(MANIFEST.replace(old, new))
    (broken,) = read_claims("nestproof.toml")
    assert cause in broken.error.cause and broken.error.position.line == line


@pytest.mark.parametrize(("wanted", "count"), [("twice", 5), ("twice[many.c:twice_sum]", 1), ("../../other.c", 1)])
def test_a_family_or_an_item_is_picked_by_the_name_that_reports_give_it(library, wanted, count):
    others = '[[pair]]\nbefore = "plain.c"\nafter = "../../other.c"\n[[pair]]\nbroken = 1\n'
    Path("nestproof.toml").write_text(MANIFEST + others)
    (source,), _ = find_sources([f"./nestproof.toml:{wanted}"])
    assert [wanted in (claim.name, claim.family) for claim in read_claims(source)] == [True] * count


def test_a_name_that_picks_nothing_is_an_error(library):
    done = library("check", "nestproof.toml:half")
    assert done.status == 2 and "there is no family or item 'half'; it has twice" in done.out


@pytest.mark.parametrize(
    "keys", ['assume = ["n >"]', 'include = ["gone"]', 'after = "gone.c"', 'expect = "unsafe"'], ids=lambda k: k[:5]
)
def test_a_mistake_in_a_contract_is_annotated_on_its_pair(library, monkeypatch, keys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    Path("m.toml").write_text(f'version = 2\n[[pair]]\nbefore = "plain.c"\nshapes = {{x = "n", y = "n"}}\n{keys}')
    assert library("check", "m.toml").out.splitlines()[-1].startswith("::error file=m.toml,line=2,")


def test_only_a_fault_is_annotated_as_an_error():
    findings = [{"kind": kind, "message": "", "file": None, "line": None} for kind in ("slow-loop", "advice", "race")]
    assert [line.split()[0] for line in annotation_lines({"findings": findings})] == [
        "::warning",
        "::notice",
        "::error",
    ]


def test_findings_become_annotations_and_users_text_does_not(library, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    Path("twice/broken.c").rename("twice/a,b\n::notice::.c")
    lines = library("check").out.splitlines()
    broken, unsafe = (line for line in lines if line.lstrip().startswith("::"))
    assert broken.startswith(f"::error file={tmp_path.name}/twice/a%2Cb%0A%3A%3Anotice%3A%3A.c,line=2,")
    assert broken.endswith(" 50%25, ##[error]") and sum("##[" in line for line in lines) == 1
    assert unsafe.startswith(f"::error file={tmp_path.name}/twice/ahead.c,line=3,title=twice[twice/ahead.c]%3A out-of")
    done = library("prove", "twice/ahead.c", "--shape=x=n", "--shape=y=n", "--json")
    assert done.json["verdict"] == "unsafe" and "ahead.c,line=3,title=out-of-bounds::" in done.err
