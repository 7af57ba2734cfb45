"""Findings as the workflow commands that GitHub Actions shows on their lines."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from nestproof.reports.characters import printable

_LEVELS = dict.fromkeys(("warning", "obstacle", "scalar-loop", "slow-loop"), "warning")
_LEVELS |= {"advice": "notice", "established": ""}
_COMMAND = re.compile(r"^([^\S\n]*):(?=:)|(?<=#)#(?=\[)", re.MULTILINE)


def is_watching() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def harmless(text: str) -> str:
    """Spells out a character of whatever a terminal or a watching runner would obey. JSON keeps its meaning."""
    if not is_watching():
        return printable(text)
    return _COMMAND.sub(lambda found: f"{found[1] or ''}\\u{ord(found[0][-1]):04x}", printable(text))


def annotation_lines(report: Mapping[str, Any]) -> list[str]:
    """For any command's JSON report. An item of `check` that passes has none."""
    if "error" in report:
        return [_annotation("error", report["error"], report["error"]["kind"])]
    if "items" not in report:
        return list(_of_findings(report, "", {}))
    failed = (item for item in report["items"] if not item["passed"])
    return list(dict.fromkeys(line for item in failed for line in _of_item(item)))


def _of_item(item: Mapping[str, Any]) -> Iterator[str]:
    name, place = item["name"] or item["file"], {"file": item["file"], "line": item["line"]}
    for stage in item["stages"]:
        if stage["state"] in ("passed", "modelled", "not run"):
            continue
        lines = list(_of_findings(item if stage["stage"] == "prove" else stage, f"{name}: ", place))
        if not any(line.startswith("::error") for line in lines):
            told = stage if stage.get("file") else {**stage, **place}
            lines.append(_annotation("error", told, f"{name}: {stage['stage']}"))
        yield from lines


def _of_findings(report: Mapping[str, Any], prefix: str, place: Mapping[str, Any]) -> Iterator[str]:
    """`place` is for those that have none."""
    for finding in report.get("findings", ()):
        if level := _LEVELS.get(finding["kind"], "error"):
            yield _annotation(level, finding if finding["file"] else {**finding, **place}, prefix + finding["kind"])


def _annotation(level: str, told: Mapping[str, Any], title: str) -> str:
    properties = {"file": told["file"] and _in_workspace(told["file"]), "line": told["line"], "title": title}
    listed = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in properties.items() if value)
    return f"::{level} {listed}::{_escaped(told['message'])}"


def _in_workspace(file: str) -> str:
    """GitHub takes paths from the root of the checkout, wherever the step runs."""
    path, root = Path(os.path.abspath(file)), os.path.abspath(os.environ.get("GITHUB_WORKSPACE", "."))
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else file


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\n{also}]", lambda found: f"%{ord(found[0]):02X}", printable(text))
