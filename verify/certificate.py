"""A proof as a folder: the claim, its programs, and the proposals that make the checker accept it."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from refimpl.errors import InputError, Position
from refimpl.files import write_whole
from refimpl.ir import Program, walk
from refimpl.readers.source import read_text
from refimpl.recursion import parse_natively
from refimpl.serialize import fingerprint, from_json, to_json
from verify.checker.proof import Shape, fits
from verify.options import Options
from verify.result import Obligation, Result

FORMAT = "nestproof-certificate"
VERSION = 2
_INDEX, _PROOF = "index.json", "proof.json"
_OWN_FILES = re.compile(r"\d+\.smt2|proof\.json|(before|after)\.program\.json")

_CLAIM = {
    "assume": [str],
    "shapes": {str: str},
    "layouts": {str: str},
    "outputs": [str],
    "aligned": {str: int},
    "points_to": {str: str},
    "in_place": {str: str},
}
_PROGRAM = {"fingerprint": str, "sources": {str: str}}
_FIELDS: dict[int, dict[str, Shape]] = {
    1: {"verdict": ("equivalent", "reassociated"), "method": str, "assumptions": [str]},
}
_FIELDS[2] = _FIELDS[1] | {
    "verdict": ("equivalent", "reassociated", "algebraic"),
    "unchecked_steps": [str],
    "claim": _CLAIM,
    "programs": ({"before": _PROGRAM}, {"before": _PROGRAM, "after": _PROGRAM}),
}


def save(result: Result, folder: str | Path, before: Program, after: Program | None, options: Options) -> None:
    """The queries are saved too, for people and other solvers to read. The index comes last, and makes it whole."""
    discard(folder)
    entries, programs = [], {}
    for number, obligation in enumerate(result.obligations, 1):
        name, claim = f"{number:05}.smt2", " ".join(obligation.claim.split())
        script = f"; {claim}\n(set-logic ALL)\n(set-info :status unsat)\n{obligation.script}\n(check-sat)\n"
        write_whole(Path(folder, name), script)
        entries.append({"file": name, "claim": claim})
    for side, program in (("before", before), ("after", after)):
        if program:
            write_whole(Path(folder, f"{side}.program.json"), to_json(program))
            files = dict.fromkeys(node.position.file for node in walk(program) if node.position)
            sources = {file: digest for file in files if (digest := _digest(file))}
            programs[side] = {"fingerprint": fingerprint(program), "sources": sources}
    write_whole(Path(folder, _PROOF), json.dumps(result.proofs, indent=1) + "\n")
    index = {"format": FORMAT, "version": VERSION, **result.to_json(), "programs": programs}
    index |= {"claim": {name: getattr(options, name) for name in _CLAIM}, "obligations": entries}
    write_whole(Path(folder, _INDEX), json.dumps(index, indent=1) + "\n")


def _digest(file: str) -> str | None:
    with suppress(OSError, ValueError):
        return hashlib.sha256(Path(file).read_bytes()).hexdigest() if Path(file).is_file() else None
    return None


def discard(folder: str | Path, keep: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Removes the certificate in `folder`, if there is one, and no other file. Refuses one that `save` would harm."""
    _keep_foreign(Path(folder))
    try:
        index = _index(Path(folder))
    except InputError:
        return
    own = [f"{side}.program.json" for side in index.get("programs", ())] + [_PROOF] * (index["version"] > 1)
    paths = [Path(folder, name) for name in (_INDEX, *own, *(entry["file"] for entry in index["obligations"]))]
    kept = {Path(file).resolve() for file in keep}
    for path in (path for path in paths if path.resolve() not in kept):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"cannot remove an old certificate: {error.strerror}", Position(str(path))) from None


def _keep_foreign(folder: Path) -> None:
    """These two names are common. A `save` that was interrupted leaves a proof only beside its programs."""
    index, proof = folder / _INDEX, folder / _PROOF
    is_ours = False
    with suppress(InputError):
        is_ours = os.path.isfile(index) and FORMAT in read_text(index)
    for path, may_go in ((index, is_ours), (proof, is_ours or os.path.exists(folder / "before.program.json"))):
        if os.path.exists(path) and not may_go:
            cause = "this is not part of a certificate, and is left as it is; choose another folder"
            raise InputError(cause, Position(str(path)))


def _json(path: Path) -> Any:
    try:
        return parse_natively(json.loads, read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"this is not JSON: {error.msg}", Position(str(path), error.lineno)) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is too deep or its numbers too long", Position(str(path))) from None


def _index(folder: Path) -> dict[str, Any]:
    index, position = _json(folder / _INDEX), Position(str(folder / _INDEX))
    if not isinstance(index, dict) or index.get("format") != FORMAT:
        raise InputError("this is not the index of a certificate", position)
    if not fits(version := index.get("version"), int) or version not in _FIELDS:
        raise InputError(f"this nestproof reads certificates up to version {VERSION}, not {version!r}", position)
    for name, shape in (_FIELDS[version] | {"obligations": [{"file": str, "claim": str}]}).items():
        if not fits(index.get(name), shape):
            raise InputError(f"'{name}' is missing or malformed", position)
    if not all(_OWN_FILES.fullmatch(entry["file"]) for entry in index["obligations"]):
        raise InputError("an obligation names a file that is no query of a certificate", position)
    return index


@dataclass(frozen=True)
class Certificate:
    """A folder whose index is well formed. Nothing in it has been checked."""

    folder: Path
    index: dict[str, Any]

    @classmethod
    def open(cls, folder: str | Path) -> Certificate:
        return cls(Path(folder), _index(Path(folder)))

    def programs(self) -> dict[str, Program]:
        paths = {side: self.folder / f"{side}.program.json" for side in self.index["programs"]}
        return {side: from_json(read_text(path), str(path)) for side, path in paths.items()}

    def options(self, timeout: float | None) -> Options:
        claim = self.index["claim"]
        lists = tuple(claim["assume"]), tuple(claim["outputs"])
        promises = {name: claim[name] for name in ("aligned", "points_to", "in_place")}
        return Options(lists[0], claim["shapes"], claim["layouts"], lists[1], timeout, **promises)

    def proofs(self) -> dict[str, Any]:
        """For each case of null pointers, the proposals of each rule."""
        if not fits(proofs := _json(self.folder / _PROOF), {str: {str: {str: object}}}):
            raise InputError("this is not a table of cases, rules and proposals", Position(str(self.folder / _PROOF)))
        return dict(proofs)

    def queries(self) -> list[Obligation]:
        """As they were saved. Only a certificate of version 1 is judged by them."""
        found = []
        for entry in self.index["obligations"]:
            text = read_text(path := self.folder / entry["file"])
            lines = [line for line in text.splitlines() if not line.startswith((";", "(set-", "(check-sat)"))]
            script = "\n".join(lines)
            if not _only_declares_and_asserts(script):
                raise InputError("a query may only declare, define and assert", Position(str(path)))
            found.append(Obligation(entry["claim"], script))
        return found

    def changed_sources(self) -> list[str]:
        """The files that the programs were read from, if they are still there, but have other contents."""
        sources = (item for program in self.index["programs"].values() for item in program["sources"].items())
        return list(dict.fromkeys(file for file, digest in sources if _digest(file) not in (None, digest)))


def _only_declares_and_asserts(script: str) -> bool:
    """Solvers have commands that write files, which a certificate from elsewhere must not reach."""
    depth = 0
    for token in re.finditer(r'\(([a-z-]*)|[)"|;]', script):
        is_command = token[1] in ("assert", "declare-const", "declare-fun", "define-fun")
        if token[0] in '"|;' or (depth == 0 and not is_command):
            return False
        depth += -1 if token[0] == ")" else 1
    return depth == 0
