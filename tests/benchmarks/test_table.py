"""The table says what was measured, and never passes what was not."""

import json

import pytest

from benchmarks import prover
from benchmarks.__main__ import main
from benchmarks.rows import Failed, Row
from benchmarks.setting import Setting


@pytest.mark.parametrize(
    ("row", "line"),
    [
        (Row("w", 1.0, "s", "peer", 5.0, 0.25), "| w | 1 s | peer | 5 s | 0.2x | ≤ 0.25x | yes |"),
        (Row("w", 0.1, "s", "peer", 0.2, 0.25), "| w | 0.1 s | peer | 0.2 s | 0.5x | ≤ 0.25x | **no** |"),
        (Row("w", 0.1, "s", "peer", None, 1, "absent"), "| w | 0.1 s | peer |  |  | ≤ 1x | not measured: absent |"),
        (Row("w", 1234.5, "MB", at_most=500), "| w | 1234 MB |  |  |  | ≤ 500 MB | **no** |"),
        (Row("w", 0, "pairs", at_most=0), "| w | 0 pairs |  |  |  | ≤ 0 pairs | yes |"),
    ],
)
def test_a_row_is_judged_by_its_reach(row, line):
    assert row.markdown() == line


def test_a_proof_is_timed_only_with_the_expected_verdict(tmp_path):
    (tmp_path / "before.c").write_text("void f(int n, float *a) { for (int i = 0; i < n; i++) a[i] = 1; }")
    (tmp_path / "after.c").write_text("void f(int n, float *a) { for (int i = 0; i < n / 2 * 2; i++) a[i] = 1; }")
    case = {"expect": "equivalent", "shapes": {"a": ["n"]}, "assume": ["n % 2 == 0"], "outputs": ["a"]}
    (tmp_path / "case.json").write_text(json.dumps(case))
    assert prover.Pair.of_case(tmp_path).whole_process() > 0
    (tmp_path / "case.json").write_text(json.dumps(case | {"assume": []}))
    with pytest.raises(Failed, match="different"):
        prover.Pair.of_case(tmp_path).in_process()


def test_without_a_corpus_its_rows_are_not_measured(tmp_path):
    row = next(prover.rows(Setting(tmp_path, None)))
    assert row.outcome == "not measured: needs `--corpus`"


def test_the_corpus_rows_come_from_its_score(tmp_path, capsys):
    tally = "9 cases: 6 right, 0 weaker, 2 unknown, 0 error, 1 WRONG; median 0.5 s, slowest 41.0 s"
    (tmp_path / "score").write_text(f"print({tally!r}); raise SystemExit(1)")
    assert main(["--corpus", str(tmp_path), "--only", "corpus"]) == 0
    cells = [line.split("|") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [(row[2].strip(), row[7].strip()) for row in cells] == [
        ("3 pairs", ""),
        ("1 pairs", "**no**"),
        ("0.5 s", "yes"),
        ("41 s", "**no**"),
    ]


@pytest.mark.parametrize(("release", "status"), [("true", 0), ("false", 1)])
def test_a_release_is_timed_only_with_the_expected_status(tmp_path, capsys, release, status):
    for name in ("before.c", "after.c", "score"):
        (tmp_path / name).write_text("void f(float a[1]) { a[0] = 1; }")
    (tmp_path / "case.json").write_text(json.dumps({"expect": "equivalent", "outputs": ["a"]}))
    assert main(["--corpus", str(tmp_path), "--only", "release", "--release", release]) == status
    assert ("the release" in capsys.readouterr().out) == (status == 0)


def test_a_score_that_gives_no_tally_fails_the_run(tmp_path, capsys):
    (tmp_path / "score").write_text("raise SystemExit('no cases')")
    assert main(["--corpus", str(tmp_path), "--only", "corpus"]) == 1
    assert "no cases" in capsys.readouterr().err
