"""Verdicts kept between runs, one file each. Files are written whole, and one that is damaged is a miss."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nestproof.oracle.claims import Claim
from refimpl.arrays import load_npz, save_npz
from refimpl.errors import InputError, Position
from refimpl.files import write_whole
from refimpl.ir import Program, walk
from refimpl.serialize import fingerprint
from verify.result import Counterexample, Finding, Result, Verdict

VERSION = 1
_LIBRARIES = ("z3-solver", "islpy", "numpy", "ml_dtypes", "mpmath", "libclang")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def prover_version() -> str:
    """A hash of the code that verdicts depend on. A release number would miss an edited checkout.

    It covers every file, since an installation may hold bytecode alone.
    """
    roots = [Path(import_module(package).__path__[0]) for package in ("refimpl", "verify", "nestproof")]
    code = {
        file.relative_to(root.parent).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest()
        for root in roots
        for file in root.rglob("*")
        if file.is_file() and "__pycache__" not in file.relative_to(root).parts
    }
    return _digest([code, [version(library) for library in _LIBRARIES]])


def _programs(claim: Claim) -> list[Program]:
    return [claim.before, claim.after] if claim.after else [claim.before]


def _places(claim: Claim) -> str:
    return _digest([str(node.position) for node in walk(*_programs(claim))])


class ProofCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _entry(self, claim: Claim, cut_short: bool = False) -> Path:
        # A verdict that time did not cut short holds for any bound.
        options = asdict(claim.options) | {"timeout": claim.options.timeout if cut_short else None}
        key = _digest([VERSION, prover_version(), [fingerprint(program) for program in _programs(claim)], options])
        return self.folder / f"{key}.npz"

    def get(self, claim: Claim) -> Result | None:
        found = self._read(self._entry(claim), claim)
        if found is None and claim.expect is Verdict.UNKNOWN:
            return self._read(self._entry(claim, cut_short=True), claim)
        return found

    def _read(self, entry: Path, claim: Claim) -> Result | None:
        try:
            arrays = load_npz(entry)  # It checks each member's CRC.
            record = json.loads(arrays["record"].tobytes())
            # Findings name lines, which an edit can move without changing the program.
            if record["entry"] != entry.name or (record["findings"] and record["places"] != _places(claim)):
                return None
            return _decode(record, arrays)
        except (InputError, KeyError, TypeError, ValueError):
            return None

    def put(self, claim: Claim, result: Result, passed: bool = False) -> None:
        """Of attempts that were cut short, only an `unknown` that `passed` as the expected one is kept.

        A folder that cannot be written only costs time, so it is no error.
        """
        if result.cut_short and not (passed and result.verdict is Verdict.UNKNOWN and claim.options.timeout):
            return
        entry, witness = self._entry(claim, result.cut_short), result.counterexample
        record: dict[str, Any] = result.to_json() | {"entry": entry.name, "places": _places(claim)}
        arrays: dict[str, NDArray[Any]] = {}
        if witness:
            record["inputs"] = {side: list(inputs) for side, inputs in witness.inputs.items()}
            record["counterexample"] |= {"output": witness.output, "element": witness.element}
            arrays = {f"{side}.{name}": a for side, inputs in witness.inputs.items() for name, a in inputs.items()}
            arrays |= {} if witness.wrong is None else {"wrong": witness.wrong}
        with suppress(InputError):
            self._save(entry, record, arrays)

    def get_c_stage(self, claim: Claim) -> dict[str, Any] | None:
        """What became of the claim's emitted C last time. The stage has the digest of that C."""
        entry = self.folder / "emitted" / self._entry(claim).name
        try:
            record = json.loads(load_npz(entry)["record"].tobytes())
            return dict(record["stage"]) if record["entry"] == entry.name else None
        except (InputError, KeyError, TypeError, ValueError):
            return None

    def put_c_stage(self, claim: Claim, stage: dict[str, Any]) -> None:
        entry = self.folder / "emitted" / self._entry(claim).name
        with suppress(InputError):
            self._save(entry, {"stage": stage, "entry": entry.name}, {})

    def programs_folder(self) -> str:
        """Where this version keeps what it has read."""
        with suppress(InputError):
            self._create()
        return str(self.folder / "read" / prover_version())

    def _create(self) -> None:
        if not os.path.exists(self.folder):
            write_whole(self.folder / ".gitignore", "*\n")

    def _save(self, entry: Path, record: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> None:
        self._create()
        save_npz(entry, arrays | {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)})


def _decode(record: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Result:
    findings = tuple(
        Finding(f["kind"], f["message"], Position(f["file"], f["line"] or 0) if f["file"] else None, f["side"])
        for f in record["findings"]
    )
    witness = record["counterexample"] and Counterexample(
        (told := record["counterexample"])["sizes"],
        told["replayed"],
        {side: {name: arrays[f"{side}.{name}"] for name in names} for side, names in record["inputs"].items()},
        told["output"],
        None if told["element"] is None else tuple(told["element"]),
        (told["before"], told["after"]) if "before" in told else None,
        arrays.get("wrong"),
        tuple(told.get("null", ())),
    )
    result = Result(Verdict(record["verdict"]), findings, tuple(record["assumptions"]), witness, record["method"])
    return replace(result, unchecked_steps=tuple(record["unchecked_steps"]))
