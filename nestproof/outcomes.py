"""What became of each item of a gate."""

from __future__ import annotations

import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from nestproof.oracle.claims import Claim
from refimpl.errors import InputError, shortage
from verify.result import Result, Verdict

REPORT_VERSION = 1
C_STAGE = "prove-c"
FATES = ("proved", "refuted", "unknown", "not read")


class State(StrEnum):
    """From best to worst."""

    PASSED = "passed"
    UNPROVED = "not proved"  # Of the emitted C. It leaves the state of the item as it is.
    MODELLED = "modelled"  # A stand-in ran, and agreed.
    SKIPPED = "not run"
    UNKNOWN = "unknown"
    FAILED = "failed"
    BAD_INPUT = "bad input"
    INTERNAL_ERROR = "internal error"

    @property
    def passes(self) -> bool:
        return self in (State.PASSED, State.UNPROVED, State.MODELLED, State.SKIPPED)


@dataclass(frozen=True)
class Stage:
    name: str
    state: State
    message: str
    details: tuple[str, ...] = ()
    data: dict[str, Any] = field(default_factory=dict)  # The same facts, for the JSON report

    @staticmethod
    def stopped_by(name: str, error: Exception) -> Stage:
        if isinstance(error, TimeoutError):
            return Stage(name, State.UNKNOWN, str(error))
        error = error if isinstance(error, InputError) else shortage(error) or error
        if not isinstance(error, InputError):
            told = f"not a verdict: {type(error).__name__}: {error}"
            return Stage(name, State.INTERNAL_ERROR, told, ("".join(traceback.format_exception(error)).rstrip(),))
        file, line = (error.position.file, error.position.line or None) if error.position else (None, None)
        return Stage(name, State.BAD_INPUT, str(error), data={"file": file, "line": line})

    def to_json(self) -> dict[str, Any]:
        told = {"stage": self.name, "state": self.state.value, "message": self.message, "details": list(self.details)}
        return told | self.data


@dataclass(frozen=True)
class Item:
    """A claim's stages, or the one stage that says why there is no claim. `cached` says that the proof was reused."""

    file: str
    name: str
    stages: tuple[Stage, ...]
    claim: Claim | None = None
    proof: Result | None = None
    cached: bool = False
    seconds: float = 0.0
    family: str | None = None

    @property
    def title(self) -> str:
        return f"{self.file}:{self.name}" if self.name else self.file

    @property
    def state(self) -> State:
        return worst([stage.state for stage in self.stages if stage.state is not State.UNPROVED])

    @property
    def fate(self) -> str:
        """One of `FATES`. Flags that do not fit a program count as not read."""
        if self.proof is None:
            return "not read" if self.claim is None or self.state is State.BAD_INPUT else "unknown"
        if self.proof.verdict in (Verdict.DIFFERENT, Verdict.UNSAFE):
            return "refuted"
        return "unknown" if self.proof.verdict is Verdict.UNKNOWN else "proved"

    def to_json(self) -> dict[str, Any]:
        report: dict[str, Any] = {
            "file": self.file,
            "line": (self.claim and self.claim.line) or None,
            "name": self.name,
            "family": self.family,
            "passed": self.state.passes,
            "state": self.state.value,
        }
        report |= self.proof.to_json() if self.proof else {"verdict": None}
        stages = [stage.to_json() for stage in self.stages]
        return report | {"cached": self.cached, "seconds": round(self.seconds, 3), "stages": stages}


def worst(states: Sequence[State]) -> State:
    return max(states, key=list(State).index)


def tally(items: Sequence[Item]) -> dict[str, int]:
    """How many items ended each way. One that passed with a stage modelled or not run counts as passed."""
    counts = Counter(State.PASSED if item.state.passes else item.state for item in items)
    return {state.value: counts[state] for state in State if counts[state]}


def by_family(items: Sequence[Item]) -> dict[str, dict[str, int]]:
    """How many of each family met each fate. Items of no family count under their file, if there is any family."""
    found: dict[str, dict[str, int]] = {}
    for item in items if any(item.family for item in items) else ():
        found.setdefault(item.family or item.file, dict.fromkeys(FATES, 0))[item.fate] += 1
    return found


def to_json(items: Sequence[Item], ignored: Sequence[str]) -> dict[str, Any]:
    reused = sum(item.cached for item in items)
    return {
        "version": REPORT_VERSION,
        "passed": all(item.state.passes for item in items),
        "tally": tally(items),
        "families": by_family(items),
        "proofs": {"new": sum(item.proof is not None for item in items) - reused, "cached": reused},
        "ignored": list(ignored),
        "items": [item.to_json() for item in items],
    }
