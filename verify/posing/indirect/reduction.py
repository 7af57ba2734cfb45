"""A proof problem without its indirect tensors, and its result in terms of the real programs again."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from refimpl.conditions import with_shapes
from refimpl.immutable import immutable
from refimpl.indirect import contract
from refimpl.indirect.accesses import between
from refimpl.interpreter.indirect.placement import has_valid_table
from refimpl.ir import Buffer, DType, Program, Var, build, substitute
from refimpl.ir.analysis import written_buffers
from verify.checker.obstacle import Obstacle
from verify.checker.problem import Problem
from verify.checker.rules.chunks import confirm_stand_in
from verify.options import Options
from verify.posing import pairing
from verify.posing.indirect.any_table import AnyTable
from verify.posing.indirect.model import Extra, PoolModel
from verify.posing.indirect.one_table import OneTable
from verify.result import Finding, Result, Verdict

_SIDES = ("before", "after")


@immutable
class Twins:
    """A program with indirect tensors, and what it was reduced to."""

    real: Program
    reduced: Program
    models: Sequence[PoolModel]


class Reduction:
    """`before`, `after` and `options` are the problem to pose. With any `doubts`, a proof of it is no proof."""

    def __init__(self, before: Program, after: Program | None, options: Options) -> None:
        self.doubts: list[Finding] = []
        real = [before] if after is None else [before, after]
        # Shapes come first, because giving a buffer one replaces it.
        real[0] = with_shapes(before, options.shapes)
        models = [self._models(program) for program in real]
        plain = [_plain(program, found) for program, found in zip(real, models, strict=True)]
        if after is not None:
            plain[0] = pairing.share_shapes(*plain)
        reduced, outputs = _with_extras(plain, models, options)
        self.before, self.after = reduced[0], None if after is None else reduced[1]
        self.extras = {p.name for a, b in zip(plain, reduced, strict=True) for p in b.parameters[len(a.parameters) :]}
        self.options = replace(options, shapes={}, outputs=outputs)
        self.twins = {
            side: twins for side, twins in zip(_SIDES, map(Twins, real, reduced, models), strict=False) if twins.models
        }

    def _models(self, program: Program) -> list[PoolModel]:
        contract.check_pools(program)
        written, found = written_buffers(program.body), list[PoolModel]()
        for pool, held in contract.pools(program).items():
            stray = contract.stray_use(program, pool)
            if stray is None and has_valid_table(held):
                found.append(AnyTable(pool, pool in written))
                continue
            if stray and held.entries is None:
                cause = f"{contract.stray_cause(pool)}, so it may matter which chunks the allocator picks"
                self.doubts.append(Finding("obstacle", cause, stray.position or program.position))
                if contract.constants([*held.shape, *pool.extents, *held.table.extents]) is None:
                    raise Obstacle(cause, self.doubts[-1].position)
            found.append(OneTable(pool, pool in written))
        return found

    def confirm(self, problem: Problem) -> None:
        """Raises `Obstacle` unless the plain memories stand for the pools, at all the sizes of the posed `problem`."""
        for side in problem.sides:
            for model in self.twins[side.name].models if side.name in self.twins else ():
                if isinstance(model, AnyTable):
                    confirm_stand_in(problem, side, model.stand_in)

    def restore(self, result: Result) -> Result:
        """States what the reduction leans on. A counterexample is still one of the reduced programs."""
        promises = [text for twins in self.twins.values() for model in twins.models for text in _promises(model)]
        result = replace(result, assumptions=tuple(dict.fromkeys([*result.assumptions, *promises])))
        if result.counterexample or not self.doubts:
            return result
        findings = tuple(finding for finding in result.findings if finding.kind == "obstacle")
        if result.verdict is not Verdict.UNKNOWN:
            findings = (Finding("established", f"{result.verdict} for one shuffled table"),)
        return Result(Verdict.UNKNOWN, (*self.doubts, *findings), result.assumptions)


def _promises(model: PoolModel) -> Iterator[str]:
    name, held = model.pool.name, model.held
    has_pad_chunk = contract.is_padded(held.padding)
    if held.entries is None:
        rest = ", and one other chunk in every other entry" if has_pad_chunk else ""
        yield f"the table of {name} is any that has distinct data chunks{rest}"
    else:
        yield f"the table of {name} is the given one"
    if has_pad_chunk:
        yield f"the pad chunk of {name} holds {held.pad_value.value} on entry"
    if contract.filled_axes(held):
        yield f"the slack of {name} holds {held.pad_value.value} on entry"


def _plain(program: Program, models: list[PoolModel]) -> Program:
    """Each pool has become its tensor, and the tables are gone. The extras are used, but not yet parameters."""
    body = program.body
    for model in models:
        body = between(model.first, model.rewrite(body), model.last)
    tensors: dict[Buffer | Var, Buffer] = {model.pool: model.tensor for model in models}
    tables = [model.held.table for model in models]
    parameters = tuple(tensors.get(p, p) for p in program.parameters if p not in tables)
    return replace(program, parameters=parameters, body=body)


def _with_extras(
    plain: list[Program], models: list[list[PoolModel]], options: Options
) -> tuple[list[Program], tuple[str, ...]]:
    """The programs with the extras of both as their last parameters, and the names of what is to be compared."""
    pairs = [(a, b) for a, b in pairing.pair_parameters(plain[0], plain[-1]) if isinstance(a, Buffer)]
    written = {buffer for program in plain for buffer in written_buffers(program.body)}
    outputs = list(options.outputs or [a.name for a, b in pairs if written & {a, b}])
    slots: dict[tuple[str, Hashable], dict[int, Extra]] = {}
    for side, found in enumerate(models):
        for model in found:
            name = next(pair[0].name for pair in pairs if pair[side] is model.tensor)
            for extra in model.extras:
                slots.setdefault((name, extra.kind), {})[side] = extra
    programs = list(plain)
    for (name, _), owned in slots.items():
        owner, extra = next(iter(owned.items()))
        for side, program in enumerate(programs):
            buffer, body = owned.get(side, extra).buffer, program.body
            if side not in owned:
                sizes = pairing.pair_sizes(plain[side], plain[owner], options.layouts if owner else {})
                values = {size: build.cast(value, size.dtype) for size, value in sizes.items()}
                shape = tuple(build.cast(substitute(extent, values), DType.index) for extent in buffer.extents)
                taken = {other.name for other in program.buffers} | {
                    e.buffer.name for m in models[side] for e in m.extras
                }
                buffer = replace(buffer, name=buffer.name + "'" * (buffer.name in taken), shape=shape)
                body = between([], body, [extra.mirror(buffer)] if extra.mirror else [])
            programs[side] = replace(program, parameters=(*program.parameters, buffer), body=body)
        if extra.mirror and name in outputs:
            outputs.append(programs[0].parameters[-1].name)
    return programs, tuple(outputs)
