"""Runs the examples of README.md and docs/. The blocks of one page run in order, in one empty folder.

```python                    is executed, in one namespace for the page
```LANGUAGE title="PATH"     is written to PATH, and not executed
```console                   has its `$ nestproof ...` and `$ pytest ...` lines run, and others skipped

The lines shown below a command must appear in its output, in order; `...` stands for any text. A command must exit 0,
unless its line ends in a comment such as `# exit 1`.
"""

import re
import shlex
import textwrap
from pathlib import Path

import pytest

from tests.commands import run_module

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(?P<language>\w*)(?P<info>.*)\n(?P<body>(?:.*\n)*?)\1```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_session(body):
    for command in COMMAND.finditer(body):
        line = command["line"].replace("\\\n", " ")
        words = shlex.split(line, comments=True)
        if words[0] not in ("nestproof", "pytest"):
            continue
        done = run_module(words)
        status = re.search(r"# exit (\d+)$", line)
        assert done.returncode == (int(status[1]) if status else 0), f"$ {line}\n{done.stdout}"
        printed = (" ".join(text.split()) for text in done.stdout.splitlines())
        for shown in command["shown"].splitlines():
            pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
            found = shown.strip() in ("", "...") or any(re.fullmatch(pattern, text) for text in printed)
            assert found, f"$ {line}\ndoes not print\n{shown}\nbut\n{done.stdout}"


def run_page(page):
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        body, title = textwrap.dedent(block["body"]), re.search(r'title="([^"]+)"', block["info"])
        if title:
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(body)
        elif block["language"] == "python":
            # With the page's own line numbers, tracebacks and source look-ups find the example.
            exec(compile("\n" * text.count("\n", 0, block.start("body")) + body, str(page), "exec"), namespace)
        elif block["language"] == "console":
            run_session(body)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, compiled_runtime):
    run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / (file or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_only_public_names_are_shown(page):
    internal = r"(?:import|from) (?:refimpl|verify|hexagon_backend)\b|\b(?:refimpl|verify|hexagon_backend)\.\w[\w.]*"
    assert re.findall(internal, page.read_text()) == []


@pytest.mark.parametrize(
    "block",
    [
        "python\nassert 1 + 1 == 3",
        "console\n$ nestproof prove absent.c",
        "console\n$ nestproof --version  # exit 1",
        "console\n$ nestproof --version\nnestproof version ...",
    ],
)
def test_a_wrong_example_fails(block):
    Path("page.md").write_text(f"Some text.\n\n```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_page(Path("page.md"))
