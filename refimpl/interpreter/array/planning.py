"""Distributing loops over their statements, and choosing how each loop runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from refimpl.immutable import immutable
from refimpl.interpreter.array import linear
from refimpl.interpreter.array.dependence import Dependences
from refimpl.interpreter.array.linear import Counter, Linear, NonNegative, is_pure
from refimpl.interpreter.array.lowered import Branch, Fetch, Loop, Mode, Put, Scope, Span, Unsupported, depths
from refimpl.interpreter.array.sites import Domain, Site
from refimpl.ir import Apply, Expr, Op, Stmt, find
from refimpl.ir.operators import ORDERINGS


@immutable
class _Part:
    """A planned statement, and its accesses to memory that outlives it."""

    stmt: Stmt
    sites: list[Site]


def plan(statements: Sequence[Stmt], check_races: bool, patience: float) -> tuple[Stmt, ...]:
    """With `check_races`, a loop that claims independence is unsupported unless the claim is shown to hold."""
    return _statements(_Planner(check_races, Dependences(patience)).parts(statements, Domain()))


def chain(stmt: Stmt) -> Iterator[Stmt]:
    """`stmt` and what it perfectly nests."""
    yield stmt
    is_link = isinstance(stmt, Loop) or (isinstance(stmt, Branch) and is_pure(stmt.condition))
    if is_link and isinstance(stmt, Loop | Branch) and len(stmt.body) == 1:
        yield from chain(stmt.body[0])


def accumulation(put: Put) -> tuple[Apply, int] | None:
    """For `x = op(..., x, ...)`: the operation, and which of its operands is `x`."""
    if isinstance(put.value, Apply) and put.value.op.arity > 1:
        for place, operand in enumerate(put.value.operands):
            if isinstance(operand, Fetch) and (operand.buffer, operand.address) == (put.buffer, put.address):
                return put.value, place
    return None


_FOLDABLE = ORDERINGS | {Op.ADD, Op.SUB, Op.MUL, Op.FMA, Op.AND, Op.OR, Op.XOR}


def _statements(parts: Iterable[_Part]) -> tuple[Stmt, ...]:
    return tuple(part.stmt for part in parts)


def _sites(parts: Iterable[_Part]) -> list[Site]:
    sites = (site for part in parts for site in part.sites)
    return list({(s.buffer, s.writes, s.family, s.address.constant): s for s in sites}.values())


class _Planner:
    def __init__(self, check_races: bool, dependences: Dependences) -> None:
        self.check_races = check_races
        self.dependences = dependences

    def parts(self, statements: Sequence[Stmt], domain: Domain) -> list[_Part]:
        return [part for stmt in statements for part in self._split(stmt, domain)]

    def _reads(self, domain: Domain, *exprs: Expr) -> list[Site]:
        return [self.dependences.site(fetch.buffer, False, fetch.address, domain) for fetch in find(Fetch, *exprs)]

    def _split(self, stmt: Stmt, domain: Domain) -> list[_Part]:
        match stmt:
            case Put():
                write = self.dependences.site(stmt.buffer, True, stmt.address, domain)
                return [_Part(stmt, [write, *self._reads(domain, stmt.address, stmt.value)])]
            case Branch() if is_pure(stmt.condition):
                inner = self.parts(stmt.body, Domain(domain.spans, (*domain.conditions, stmt.condition)))
                return [_Part(Branch(stmt.condition, (part.stmt,)), part.sites) for part in inner]
            case Branch():
                then, otherwise = self.parts(stmt.body, domain), self.parts(stmt.otherwise, domain)
                branch = Branch(stmt.condition, _statements(then), _statements(otherwise))
                return [_Part(branch, self._reads(domain, stmt.condition) + _sites(then + otherwise))]
            case Scope():
                inner = self.parts(stmt.body, domain)
                outliving = [site for site in _sites(inner) if site.buffer is not stmt.buffer]
                return [_Part(replace(stmt, body=_statements(inner)), outliving)]
            case Loop():
                return self._loop(stmt, domain)
        return [_Part(stmt, [])]

    def _loop(self, loop: Loop, outer: Domain) -> list[_Part]:
        span = loop.span
        parts = self.parts(loop.body, Domain((*outer.spans, span), outer.conditions))
        if self.check_races and loop.claims_independence and self._carries(_sites(parts), _sites(parts), span.depth):
            raise Unsupported
        bounds = self._reads(outer, span.start, span.stop)
        planned = []
        for group in self._distribute(parts, span.depth) if span.pure else [parts]:
            sites, body = _sites(group), _statements(group)
            if not self._carries(sites, sites, span.depth):
                mode = Mode.LANES
            else:
                mode = Mode.FOLD if self._folds(span, group) else Mode.SEQUENCE
            planned.append(_Part(Loop(_narrowed(span, body), body, mode=mode), bounds + sites))
        return planned

    def _carries(self, first: list[Site], then: list[Site], depth: int) -> bool:
        """Whether one of `first` meets one of `then` in a later iteration of the loop at `depth`."""
        conflict, writes = self.dependences.conflict, [site for site in then if site.writes]
        return any(conflict(a, b, depth, depth) for a in first for b in (then if a.writes else writes))

    def _distribute(self, parts: list[_Part], depth: int) -> list[list[_Part]]:
        """Cuts the body wherever no dependence leads from a later statement back to an earlier one."""
        groups: list[list[_Part]] = []
        for part in parts:
            tied = (n for n, group in enumerate(groups) if self._carries(part.sites, _sites(group), depth))
            first = next(tied, len(groups))
            groups[first:] = [[*(earlier for group in groups[first:] for earlier in group), part]]
        return groups

    def _folds(self, span: Span, group: list[_Part]) -> bool:
        """Whether the loop nests just one accumulation, whose terms do not depend on what the nest writes."""
        if len(group) != 1:
            return False
        *links, put = chain(group[0].stmt)
        found = accumulation(put) if isinstance(put, Put) else None
        if not isinstance(put, Put) or found is None or found[0].op not in _FOLDABLE:
            return False
        loops = [link for link in links if isinstance(link, Loop)]
        if any(loop.mode is Mode.SEQUENCE or not loop.span.pure for loop in loops):
            return False
        lanes = [loop.span for loop in loops if loop.mode is Mode.LANES]
        folded = {span.depth, *(loop.span.depth for loop in loops if loop.mode is Mode.FOLD)}
        if depths(put.address, *(lane.start for lane in lanes)) & folded or find(Fetch, put.address):
            return False
        write, conflict = next(site for site in group[0].sites if site.writes), self.dependences.conflict
        terms = [operand for place, operand in enumerate(found[0].operands) if place != found[1]]
        return not any(conflict(write, write, span.depth, lane.depth) for lane in lanes) and not any(
            conflict(write, read, span.depth, None) for read in self._reads(write.domain, *terms)
        )


def _narrowed(span: Span, body: tuple[Stmt, ...]) -> Span:
    """Without the last iterations, if a guard such as `k == 0` rules them out."""
    if len(body) != 1 or span.step < 0:
        return span
    for link in chain(body[0]):
        if isinstance(link, Loop) and not link.span.pure:
            break
        if isinstance(link, Branch) and isinstance(link.condition, NonNegative) and is_pure(link.condition):
            for atom, c in link.condition.value.terms:
                if atom.expr == Counter(span.depth) and c < 0:
                    last = (link.condition.value - Linear(0, (atom,), (c,))).high // -c
                    span = replace(span, stop=linear.extremum(Op.MIN, span.stop, Linear(last + 1)))
    return span
