"""Each combination of null and non-null pointers that callers may pass, proved as a problem of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import compress, product
from typing import TypeAlias

import numpy as np

from refimpl.conditions import parse_condition, scalar_names, with_shapes
from refimpl.ir import Const, DType, Expr, Load, Program, Store, Var, build, substitute, walk
from refimpl.nulls import ENDING, null_flags, pointer_names, pointers_to, with_nulls
from refimpl.simplifier import simplify
from verify.options import Options
from verify.posing.pairing import pair_parameters
from verify.posing.preconditions import Contradiction, leading_assertions
from verify.result import Finding, Result, Verdict

Case: TypeAlias = tuple[str, ...]  # the pointers that are null
OnResult: TypeAlias = Callable[[Result], None]
Decide: TypeAlias = Callable[[Program, Program | None, Options, Mapping[str, bool], OnResult], Result]

PROVED = (Verdict.EQUIVALENT, Verdict.REASSOCIATED, Verdict.ALGEBRAIC)
_RANKS = (*PROVED, Verdict.UNKNOWN, Verdict.DIFFERENT, Verdict.UNSAFE)


class NullCases:
    """Pointers have BEFORE's names. `choices` has whether each that is a case can be null, and non-null."""

    def __init__(self, before: Program, after: Program | None, options: Options) -> None:
        self.before, self.after, self.options = before, after, options
        ours, theirs = (list(null_flags(program.body).values()) if program else [] for program in (before, after))
        self.names: dict[str, str] = {}  # AFTER's pointers, with BEFORE's names for them
        if ours or theirs:
            self.before, self.options = with_shapes(before, options.shapes), replace(options, shapes={})
        if after and (ours or theirs):
            for first, second in pair_parameters(self.before, after):
                self.names.update(zip(pointers_to(second)[::-1], pointers_to(first)[::-1], strict=False))
            self.names = {name: name for name in theirs if name not in self.names.values()} | self.names
        self.tested = {self.names[name] for name in theirs if name in self.names}
        used = _used(self.before)
        self.choices = {name: self._choices(name) for name in dict.fromkeys([*ours, *sorted(self.tested - set(used))])}
        self.non_null = [name for name in used if name not in self.choices]

    def _choices(self, name: str) -> list[bool]:
        """All but those that an assertion or a fact rules out, whatever the other pointers are."""
        flags, scalars = null_flags(self.before.body), scalar_names(self.before)
        is_null = {other: Var(other, DType.bool) for other in (name, *pointer_names(self.before), *self.names.values())}
        conditions = leading_assertions(
            self.before, {flag: build.cast(is_null[p], flag.dtype) for flag, p in flags.items()}
        )
        conditions += [parse_condition(text, scalars, is_null, self.before.buffers) for text in self.options.assume]

        def is_ruled_out(value: Expr) -> bool:
            parts = (part for condition in conditions for part in build.conjuncts(condition))
            return any(simplify(substitute(part, {is_null[name]: value})) == build.FALSE for part in parts)

        return [null for null in (False, True) if not is_ruled_out(Const(null, DType.bool))]

    def decide(self, decide: Decide, on_result: OnResult) -> Result:
        """`on_result` is called with what stands if time runs out."""
        results: dict[Case, Result] = {}
        cases = [tuple(compress(self.choices, case)) for case in product(*self.choices.values())]
        contradiction = Contradiction("the facts and assertions leave some pointer neither null nor non-null")

        def so_far(null: Case, result: Result) -> None:
            merged = self._merged(results | {null: self._judged(null, result)})
            on_result(merged if null == cases[-1] or merged.verdict not in PROVED else Result(Verdict.UNKNOWN))

        for null in cases:
            before, after = self.before, self.after
            if self.choices or self.tested:
                before, after = with_nulls(before, null), after and with_nulls(after, self._in_after(null))
            is_null = {name: name in null for name in self.choices}
            try:
                result = decide(before, after, self.options, is_null, partial(so_far, null))
            except Contradiction as found:
                contradiction = found
                continue
            so_far(null, result)
            results[null] = self._judged(null, result)
            if result.verdict is Verdict.UNSAFE:
                break
        if not results:
            raise contradiction
        return self._merged(results)

    def _in_after(self, null: Case) -> list[str]:
        return [own for own, name in self.names.items() if name in null]

    def _judged(self, null: Case, result: Result) -> Result:
        """A struct's members are parameters of their own, so nothing in AFTER shows that it reads them through null."""
        if self.after and null and result.verdict is not Verdict.UNSAFE:
            structs = set(_used(self.after)) - {buffer.name for buffer in self.after.buffers}
            for name in (self.names[own] for own in self._in_after(null) if own in structs):
                if name not in self.tested:
                    cause = f"BEFORE allows {name} to be null, but AFTER uses its members and never tests it"
                    return Result(Verdict.UNKNOWN, (Finding("obstacle", cause, self.after.position, "after"),))
        return result

    def _merged(self, results: Mapping[Case, Result]) -> Result:
        null, worst = max(results.items(), key=lambda item: _severity(item[1]))
        proved = worst.verdict in PROVED
        counted = results if proved else {null: worst}
        everywhere = set.intersection(*(set(result.assumptions) for result in counted.values()))
        texts = [
            text if text in everywhere else self._where(case) + text
            for case, r in counted.items()
            for text in r.assumptions
        ]
        takes_pointers = self.choices or self.tested or not all(p.signed_wraps for p in (self.before, self.after) if p)
        if never_null := [*self.non_null, *(name for name, choices in self.choices.items() if choices == [False])]:
            texts += [f"these pointers are not null: {', '.join(never_null)}"] if takes_pointers else []
        findings = [
            replace(finding, message=self._where(null) + finding.message)
            if finding.kind in ("obstacle", "established")
            else finding
            for result in counted.values()
            for finding in result.findings
        ]
        if (witness := worst.counterexample) and null:
            marks = {"before": null, "after": self._in_after(null)}
            inputs = {
                side: given | {name + ENDING: np.ones((), bool) for name in marks[side]}
                for side, given in witness.inputs.items()
            }
            worst = replace(worst, counterexample=replace(witness, inputs=inputs, null=null))
        obligations = tuple(dict.fromkeys(each for result in counted.values() for each in result.obligations))
        return replace(
            worst,
            findings=tuple(dict.fromkeys(findings)),
            assumptions=tuple(dict.fromkeys(texts)),
            obligations=obligations,
            proofs={name: proof for result in counted.values() for name, proof in result.proofs.items()},
            unchecked_steps=tuple(
                dict.fromkeys(step for result in counted.values() for step in result.unchecked_steps)
            ),
        )

    def _where(self, null: Case) -> str:
        open_ones = [name for name, choices in self.choices.items() if len(choices) > 1]
        states = [f"{name} is {'null' if name in null else 'not null'}" for name in open_ones]
        return f"where {' and '.join(states)}: " if states else ""


def _severity(result: Result) -> int:
    return _RANKS.index(result.verdict)


def case_name(null: Iterable[str]) -> str:
    return f"where these are null: {', '.join(null)}" if null else "all"


def _used(program: Program) -> list[str]:
    """The pointers through which something is read or written."""
    nodes = (node for node in walk(program.body) if isinstance(node, Load | Store | Var))
    reached = {node if isinstance(node, Var) else node.buffer for node in nodes}
    return list(dict.fromkeys(name for p in program.parameters if p in reached for name in pointers_to(p)))
