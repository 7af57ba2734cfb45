"""Facts on the elements of arrays, such as `0 <= idx[i] < n`, in the forms that queries can use.

A part on integers becomes a law of the index algebra. A part on one position of its arrays, and on no free size,
becomes a law of terms. Any other part serves no proof, and only binds witnesses.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from refimpl.conditions import speaks_of_floats
from refimpl.errors import InputError
from refimpl.ir import Apply, Buffer, Const, DType, Expr, Load, Mutator, Op, Program, Var, build, find, substitute
from refimpl.simplifier.linear import same_value
from verify.checker.arithmetic import index as ix
from verify.checker.arithmetic import logic
from verify.checker.arithmetic.forms import Formula, Index, Symbol, Table, constant, point_of, variable
from verify.checker.arithmetic.laws import Law
from verify.checker.obstacle import Obstacle
from verify.checker.problem import ElementFact, Problem
from verify.checker.statements.places import Place
from verify.checker.statements.translate import ORDINARY_LENGTH, of_sizes
from verify.checker.terms.queries import Query
from verify.checker.terms.term import TermLaw, Terms
from verify.posing.data_facts import is_exact, narrow, term_of
from verify.posing.preconditions import Contradiction, Fact
from verify.posing.sizes import Exact

_MOST_GROUND_INSTANCES = 300
_ANYWHERE = -1  # a position that no element has


def element_fact(fact: Fact, program: Program) -> ElementFact:
    parameters = {*program.parameters, *program.implicit_sizes}
    condition = _Flattened(fact.condition, parameters).mutate(fact.condition)
    loads, ranges = find(Load, condition), []
    for buffer in (load.buffer for load in loads if load.buffer.shape is None or load.buffer.indirect):
        raise InputError(f"in '{fact.wording}': give the extents of '{buffer.name}' with --shape")
    for buffer in (load.buffer for load in loads if load.buffer.layout):
        raise InputError(f"in '{fact.wording}': a fact cannot speak of '{buffer.name}', which BEFORE holds packed")
    variables = [var for var in dict.fromkeys(find(Var, condition)) if var not in parameters]
    for var in variables:
        if (found := next(_ranges(var, loads, variables), None)) is None:
            cause = f"'{var.name}' needs a subscript of its own, such as {var.name} or 2 * {var.name} + 1"
            raise InputError(f"in '{fact.wording}': {cause}")
        ranges.append(found)
    inside = [bound for load in loads for index, extent in _subscripts(load) for bound in _within(index, extent)]
    return ElementFact(fact.wording, condition, tuple(variables), tuple(ranges), tuple(dict.fromkeys(inside)))


def needs_its_elements(fact: ElementFact) -> bool:
    """Whether it says that they exist, as `x[0] > 0` does, but not `n == 0 || x[0] > 0` or `x[i] > 0`."""
    joins = (node for node in find(Apply, fact.condition) if node.op in (Op.AND, Op.OR) and node.dtype is DType.bool)
    return not (fact.variables or any(joins))


def _has_its_elements(fact: ElementFact, problem: Problem) -> bool:
    if fact.variables:
        return False
    inside = logic.all_of(Exact(problem.solver, problem.size_values).formula(bound, Place()) for bound in fact.inside)
    return problem.solver.never(logic.negate(inside), "the elements that a fact names exist")


def _occurs(var: Var, expr: Expr) -> bool:
    return var in find(Var, expr)


def _subscripts(load: Load) -> Iterator[tuple[Expr, Expr]]:
    shape = load.buffer.extents
    return zip(load.indices, shape if len(shape) == len(load.indices) else [build.element_count(shape)], strict=True)


def _within(index: Expr, extent: Expr) -> tuple[Expr, Expr]:
    return build.apply(Op.GE, index, 0), build.apply(Op.LT, index, build.cast(extent, DType.index))


def _ranges(var: Var, loads: Sequence[Load], variables: Sequence[Var]) -> Iterator[tuple[Expr, Expr]]:
    """Two ends, between which lie all the values that keep one subscript in bounds."""
    for index, extent in (pair for load in loads for pair in _subscripts(load)):
        start, then = (substitute(index, {var: Const(value)}) for value in (0, 1))
        is_own = [other for other in variables if _occurs(other, index)] == [var]
        for slope in (k for k in range(-64, 65) if is_own and k and same_value(then, build.add(start, k))):
            if same_value(index, build.add(start, build.mul(var, slope))):
                reach = build.add(build.cast(extent, DType.index), build.apply(Op.ABS, start))
                yield (Const(0) if start == Const(0) and slope > 0 else build.sub(0, reach)), build.add(reach, 1)


class _Flattened(Mutator):
    """`a[i][j]` as `a[i]`, where that is all that the fact does with `i` and `j`."""

    def __init__(self, condition: Expr, parameters: set[Var | Buffer]) -> None:
        super().__init__()
        self.applies, self.loads = False, find(Load, condition)
        own, shapes = self.loads[0].indices, [load.buffer.extents for load in self.loads]
        if all(load.indices == own for load in self.loads) and all(shape == shapes[0] for shape in shapes):
            self.applies = len({index for index in own if isinstance(index, Var)} - parameters) == len(own) > 1
            self.applies &= not any(_occurs(var, _Blank().mutate(condition)) for var in find(Var, *own))

    def mutate_Load(self, load: Load) -> Expr:
        return replace(load, indices=load.indices[:1]) if self.applies else load


class _Blank(Mutator):
    def mutate_Load(self, load: Load) -> Expr:
        return Const(0, load.dtype)


def _is_pointwise(fact: ElementFact, problem: Problem) -> bool:
    """Whether it speaks of one position, the same in arrays of one length, and not of which that is."""
    loads = find(Load, fact.condition)
    if len(fact.variables) != 1 or any(load.indices != fact.variables for load in loads):
        return False
    counts = {ix.product(of_sizes(problem, load.buffer.extents)) for load in loads}
    return len(counts) == 1 and not _occurs(fact.variables[0], _Blank().mutate(fact.condition))


def assume_of_elements(problem: Problem) -> None:
    """Gives the solver and the terms their laws, and the problem its `tables` and `tied` arrays."""
    for fact in problem.on_elements:
        _require_a_solution(fact, problem)
    _add_index_laws(problem)
    _bound_tables(problem)
    _add_index_laws(problem)
    _add_term_laws(problem)
    _require_arguments(problem)


def _add_index_laws(problem: Problem) -> None:
    laws = (law for fact in problem.on_elements for law in _laws(fact, problem, problem.size_values))
    problem.solver.laws = list(laws)


def _laws(fact: ElementFact, problem: Problem, sizes: Mapping[Var, Index]) -> Iterator[Law]:
    symbols = tuple(Symbol.of(f"every{n}") for n in range(len(fact.variables)))
    reader = Exact(problem.solver, {**sizes, **dict(zip(fact.variables, point_of(symbols), strict=True))})
    loads = find(Load, fact.condition)
    reader.tables = {load.buffer: problem.table(load.buffer.name) for load in loads if not load.dtype.is_float}
    if _is_pointwise(fact, problem):  # an element out of bounds may be taken to equal the first
        inside = logic.all_of(logic.at_least(reader.index(extent, Place()), 1) for extent in loads[0].buffer.extents)
    else:
        inside = logic.all_of(reader.formula(bound, Place()) for bound in fact.inside)
    for part in (part for part in build.conjuncts(fact.condition) if not speaks_of_floats(part)):
        try:
            formula = reader.formula(part, Place())
        except Obstacle:
            continue
        yield Law(symbols, logic.either(logic.negate(inside), formula))
        if len(loads) and len({load.buffer for load in loads}) == 1 == len(symbols):
            yield from _transitive(Law(symbols, formula), inside, reader, loads[0].buffer)


def _transitive(step: Law, inside: Formula, reader: Exact, buffer: Buffer) -> Iterator[Law]:
    """What `row[i] <= row[i + 1]` says of any two elements, which no finite number of its instances does."""
    if buffer not in reader.tables:
        return
    table, count = reader.tables[buffer], ix.product(reader.point(buffer.extents, Place()))
    a, b = point_of(symbols := (*step.variables, Symbol.of("later")))
    for sign, gap, shift in ((sign, gap, shift) for sign in (1, -1) for gap in (0, 1) for shift in (0, 1)):
        if step.at([a + shift]) is logic.at_least((table(a + 1) - table(a)) * sign, gap):
            missed = logic.both(logic.within(a, count - 1), logic.negate(Law(step.variables, inside).at([a + shift])))
            if reader.solver.never(missed, "a fact covers each element and the next"):
                ordered = logic.both(logic.at_least(a, 0), logic.less(a, b), logic.less(b, count))
                rises = logic.at_least((table(b) - table(a)) * sign, (b - a) * gap)
                yield Law(symbols, logic.either(logic.negate(ordered), rises))


def _bound_tables(problem: Problem) -> None:
    """Elements that only unbounded sizes bound count as unbounded too, so that their overflow is treated alike."""
    solver, place = problem.solver, variable(Symbol.of("place"))
    ordinary = [logic.at_least(ORDINARY_LENGTH, variable(size)) for size in problem.free_sizes if size.high == math.inf]
    for buffer in dict.fromkeys(load.buffer for fact in problem.on_elements for load in find(Load, fact.condition)):
        if buffer.dtype.is_integer and buffer.dtype.bits >= 32:
            table = problem.table(buffer.name)
            inside = logic.within(place, ix.product(of_sizes(problem, buffer.extents)))
            beyond = logic.both(inside, logic.less(16 * ORDINARY_LENGTH, table(place)))
            low = 0 if solver.never(logic.both(inside, logic.less(table(place), 0))) else table.low
            high = 16 * ORDINARY_LENGTH if solver.never(beyond) else table.high
            grows = high == table.high and solver.never(logic.both(beyond, *ordinary))
            problem.tables[buffer.name] = Table(table.name, buffer.name, low, math.inf if grows else high)


def _add_term_laws(problem: Problem) -> None:
    terms = problem.terms
    fixed = {var: Const(int(size.low), var.dtype) for var, size in problem.sizes.items() if size.low == size.high}
    for fact in problem.on_elements:
        pointwise = _is_pointwise(fact, problem)
        parts = [substitute(part, fixed) for part in build.conjuncts(fact.condition)]
        is_placed = pointwise or _has_its_elements(fact, problem)
        usable = [part for part in parts if is_placed and _suits_terms(part, problem, pointwise)]
        for part in usable if pointwise else ():
            narrow(part, terms)
        usable = [part for part in usable if is_exact(term_of(part, terms, _ANYWHERE if pointwise else None))]
        for part in usable:
            names = tuple(dict.fromkeys(load.buffer.name for load in find(Load, part)))
            terms.constrained.update(names)
            if pointwise:
                terms.laws.append(TermLaw(names, partial(term_of, part, terms)))
            else:
                terms.facts.append(term_of(part, terms))
        if len(usable) < len(parts):
            problem.tied.update(load.buffer.name for load in find(Load, fact.condition))
    while linked := [own for own in map(_arrays, problem.on_elements) if own & problem.tied and own - problem.tied]:
        problem.tied.update(*linked)


def _arrays(fact: ElementFact) -> set[str]:
    return {load.buffer.name for load in find(Load, fact.condition)}


def _suits_terms(part: Expr, problem: Problem, pointwise: bool) -> bool:
    loads = find(Load, part)
    placed = pointwise or all(len(load.indices) == 1 and isinstance(load.indices[0], Const) for load in loads)
    is_plain = not any(node.op in (Op.BITCAST, Op.COPYSIGN) for node in find(Apply, part))
    sized = not problem.sizes.keys().isdisjoint(find(Var, _Blank().mutate(part)))
    return bool(loads) and placed and is_plain and not sized and all(load.dtype is not DType.uint64 for load in loads)


def _require_a_solution(fact: ElementFact, problem: Problem) -> None:
    """Only empty arrays would meet such a fact, whatever the sizes are, and a claim on those says nothing."""
    sizes = {var: variable(Symbol.of(f"size{n}")) for n, var in enumerate(problem.sizes)}
    laws = [*_laws(replace(fact, inside=()), problem, sizes)]
    extents = (extent for load in find(Load, fact.condition) for extent in load.buffer.extents)
    filled = logic.all_of(logic.at_least(Exact(problem.solver, sizes).index(extent, Place()), 1) for extent in extents)
    point = [variable(Symbol.of(f"some{n}")) for n in range(len(fact.variables) + 1)]
    met = logic.both(filled, *(law.at(point[: len(law.variables)]) for law in laws))
    if laws and problem.solver.never(met) and not problem.solver.never(filled):  # a null pointer meets any fact
        raise Contradiction(f"no elements meet the fact {fact.wording}")


def _require_arguments(problem: Problem) -> None:
    solver, contradiction = problem.solver, f"no elements meet the facts {_wordings(problem)}"
    ground = [law.first for law in solver.laws]
    if not problem.free_sizes:
        counts = (ix.product(of_sizes(problem, a.shape)).constant for a in problem.arguments if a.name in problem.tied)
        positions = range(min(max(counts, default=0), _MOST_GROUND_INSTANCES))
        ground += [law.at([constant(n)]) for law in solver.laws if len(law.variables) == 1 for n in positions]
    if ground and solver.never(logic.both(problem.representable, *ground)):
        raise Contradiction(contradiction)
    plain = Terms()  # the facts as they are, whatever values the sizes have
    parts = (part for f in problem.on_elements if _is_pointwise(f, problem) for part in build.conjuncts(f.condition))
    own = [term_of(part, plain, _ANYWHERE) for part in parts if _suits_terms(part, problem, True)]
    for facts in ([*filter(is_exact, own)], problem.terms.facts):
        query = Query(lambda _: False)
        assertion = f"(and true {' '.join(map(query.name, facts))})"
        laws = problem.terms.facts_on(query.unknowns) if facts is problem.terms.facts else ()
        if facts and query.ask(assertion, solver, "", laws) is None:
            raise Contradiction(contradiction)


def _wordings(problem: Problem) -> str:
    return ", ".join(dict.fromkeys(fact.wording for fact in problem.on_elements))
