"""Software pipelines: step `j` runs iteration `j - stage` of each statement, in the order that is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from refimpl.errors import InputError
from refimpl.ir import (
    Allocate,
    Assert,
    Block,
    Const,
    DType,
    Expr,
    For,
    Let,
    Load,
    Op,
    Stmt,
    Store,
    Var,
    build,
    find,
    substitute,
    walk,
)
from refimpl.ir.analysis import read_buffers, written_buffers
from refimpl.readers.tvm.lowering.rewriting import (
    Rewriter,
    copies,
    counter_at,
    guarded,
    relocate,
    statements,
    trip_count,
    uses,
)
from refimpl.readers.tvm.nodes import Declare, PipelinedLoop, Region, Scope
from refimpl.simplifier import bounds
from refimpl.views import wide


def inject(body: Stmt) -> Stmt:
    written = written_buffers(body)
    for region in (region for region in find(Region, body) if region.is_staged):
        if not isinstance(region.body, Store) or read_buffers(region) & written:
            raise InputError("a local stage is supported only for one store of what no block writes", region.position)
    result: Stmt = _Injector().mutate(body)
    return result


class _Injector(Rewriter):
    def mutate_PipelinedLoop(self, loop: PipelinedLoop) -> Stmt:
        declares, steps, _ = _skewed(loop)
        return build.block([*declares, steps])


def _skewed(loop: PipelinedLoop) -> tuple[list[Declare], For, list[tuple[int, Stmt]]]:
    """The scratch, the loop over steps, and each statement of that with its stage."""
    declares, parts = _parts(loop)
    if find(PipelinedLoop, *parts):
        raise InputError("a software pipeline that is deep within another is not supported", loop.position)
    _check_asynchronous(loop, declares, parts)
    count, step = wide(trip_count(loop)), Var(loop.var.name, DType.index, position=loop.position)
    trip = Var("trip", DType.index)
    # TVM cycles through a few copies of the scratch. Where those are enough, each iteration may have its own.
    declares = [replace(each, versions=(_versions(loop, each, parts), *each.versions)) for each in declares]
    versions = count if isinstance(count, Const) and count.value >= 0 else build.apply(Op.MAX, count, 0)
    moves = {declare.buffer: copies(declare.buffer, [versions], [trip]) for declare in declares}
    body = []
    for _, stage, part in sorted(zip(loop.order, loop.stages, parts, strict=True), key=lambda item: item[0]):
        own = build.sub(step, stage)
        limits = [build.apply(Op.GE, step, stage)] * (stage > 0)
        limits += [build.apply(Op.LT, own, count)] * (stage < max(loop.stages))
        skewed = substitute(relocate(part, moves), {trip: own, loop.var: counter_at(loop, own)})
        body.append((stage, guarded(build.all_of(limits), skewed)))
    each_step = build.block(part for _, part in body)
    steps = For(step, Const(0), build.add(count, max(loop.stages)), each_step, position=loop.position)
    return [replace(declare, buffer=moves[declare.buffer][0]) for declare in declares], steps, body


def _in_three(loop: PipelinedLoop) -> list[Stmt]:
    """Within another pipeline, its prologue, its steady steps and its epilogue are a statement each."""
    count, depth = wide(trip_count(loop)), max(loop.stages)
    if loop.asynchronous or not (isinstance(count, Const) and count.value >= depth > 0):
        cause = "a software pipeline within another is supported only if it is synchronous and as long as its stages"
        raise InputError(cause, loop.position)
    declares, whole, staged = _skewed(loop)
    parts: list[Stmt] = [*declares]
    for start, stop, idle in ((Const(0), Const(depth), depth), (Const(depth), count, None), (count, whole.stop, 0)):
        steps = replace(whole, body=build.block(part for stage, part in staged if stage != idle))
        names = {node.var: replace(node.var) for node in walk(steps) if isinstance(node, For | Let)}
        scratch = {node.buffer: replace(node.buffer) for node in find(Allocate, steps)}
        parts.append(replace(substitute(steps, names, scratch), start=start, stop=stop))
    return parts


def _parts(loop: PipelinedLoop) -> tuple[list[Declare], list[Stmt]]:
    """The scratch of one iteration, and the statements that TVM counts. It looks into a block that holds several."""
    items = statements(loop.body)
    if len(items) == 1 and isinstance(items[0], Region):
        if items[0].predicate != build.TRUE:
            raise InputError("TVM drops the T.where of a pipelined block; that is not supported", items[0].position)
        items = _opened(items[0])
    parts: list[Stmt] = []
    stages = []  # their places. A local stage reads only inputs, so it does not matter how early it runs
    own = {item.buffer for item in items if isinstance(item, Declare) and item.movable}
    for item in items:
        for region in find(Region, item):
            if region.is_staged and written_buffers(region) <= own:
                stages.append(sum(not _is_scratch(part) for part in parts))
                parts.append(Block())
        inner = _opened(item) if isinstance(item, Region) and item.predicate == build.TRUE else []
        inner = _in_three(item) if isinstance(item, PipelinedLoop) else inner
        parts += inner if sum(not _is_scratch(part) for part in inner) > 1 else [item]
    declares = [part for part in parts if isinstance(part, Declare) and part.movable]
    parts = [part for part in parts if not _is_scratch(part)]
    if any(isinstance(part, Let | Allocate | Assert) for part in parts) or uses(loop.var, *declares):
        raise InputError("a definition among the statements of a software pipeline is not supported", loop.position)
    if len(parts) != len(loop.stages):
        cause = f"the software pipeline has {len(parts)} statement(s), but {len(loop.stages)} stage number(s)"
        raise InputError(cause, loop.position)
    turns = list(zip(loop.stages, loop.order, strict=True))
    if any(n + 1 in stages or turns[n] > turns[n + 1] for n in stages):
        raise InputError("a local stage that does not come before its one store is not supported", loop.position)
    return declares, parts


def _is_scratch(statement: Stmt) -> bool:
    return isinstance(statement, Declare) and statement.movable


def _opened(region: Region) -> list[Stmt]:
    """Its scratch and its statements, with each axis replaced by its value."""
    axes: dict[Var, Expr] = {}
    items = []
    for item in statements(region.prelude):
        if isinstance(item, Let):
            axes[item.var] = substitute(item.value, axes)
        else:
            items.append(item)
    return statements(substitute(Block((*items, guarded(region.is_first, region.init), region.body)), axes))


def _check_asynchronous(loop: PipelinedLoop, declares: Sequence[Declare], parts: Sequence[Stmt]) -> None:
    """TVM waits only before a later stage reads the result. Nothing else may depend on when the work is done."""
    scratch, written = {declare.buffer for declare in declares}, written_buffers(loop)
    for place, (stage, part) in enumerate(zip(loop.stages, parts, strict=True)):
        if stage in loop.asynchronous:
            results, others = written_buffers(part), [other for n, other in enumerate(parts) if n != place]
            early = [other for other, own in zip(parts, loop.stages, strict=True) if own <= stage]
            rivals = set().union(*map(written_buffers, others), *map(read_buffers, early))
            if read_buffers(part) & written or results & rivals or not results <= scratch:
                cause = "an asynchronous stage is supported only where it fills scratch for a later stage"
                raise InputError(f"{cause}, from memory that the loop does not write", part.position)


def _versions(loop: PipelinedLoop, declare: Declare, parts: Sequence[Stmt]) -> int:
    """TVM counts the stages from the first write to the last read, by the blocks' own lists. They must be enough."""
    buffer = declare.buffer
    for region in find(Region, *parts):
        for listed, used in ((region.reads, read_buffers(region)), (region.writes, written_buffers(region))):
            if buffer in used and listed is not None and buffer.name not in listed:
                cause = f"a pipelined block whose T.reads or T.writes leaves out '{buffer.name}' is not supported"
                raise InputError(cause, region.position)
    places = list(zip(loop.stages, loop.order, parts, strict=True))
    writes = [place for place in places if buffer in written_buffers(place[2])]
    reads = [place for place in places if buffer in read_buffers(place[2])]
    if not writes or not reads:
        return 1
    count = max(max(reads)[0] - min(writes)[0] + 1, 1)
    for region in (region for region in find(Region, *parts) if count == 2 and buffer.name in region.misplaced):
        cause = f"a pipelined block whose T.reads or T.writes may miss a part of '{buffer.name}' is not supported"
        raise InputError(f"{cause}, as TVM decides by them on a second copy", region.position)
    ahead = ((w[2], r[2]) for w in writes for r in reads if w[0] < r[0] and w[1] < r[1])
    if count == 2 and not any(declare.scope is not Scope.SHARED or _meet(declare, *pair) for pair in ahead):
        count = 1
    # The iteration that next uses this one's copy must not begin with it before this one has ended.
    (first_stage, first_order, _), last = min(writes + reads), max(writes + reads)
    if (first_stage + count, first_order) < last[:2]:
        raise InputError(f"iterations of the pipeline overlap in '{buffer.name}'; that is not supported", loop.position)
    return count


def _meet(declare: Declare, writer: Stmt, reader: Stmt) -> bool:
    """Whether the first thread reads near what it writes itself. TVM overlooks what it reads from other threads."""
    ranges: dict[Var, tuple[int | None, int | None]] = dict.fromkeys(find(Var, writer, reader), (0, 0))
    for node in walk(writer, reader):
        if isinstance(node, Let) and node.var.dtype.is_integer:
            ranges[node.var] = bounds(node.value, ranges)
        elif isinstance(node, For):
            low, high = bounds(node.start, ranges)[0], bounds(node.stop, ranges)[1]
            ranges[node.var] = low, high if low is None or high is None else max(low, high - 1)

    def overlap(a: Expr, b: Expr) -> bool:
        low, high = bounds(build.sub(wide(a), wide(b)), ranges)
        return (low or 0) <= 0 <= (high or 0)

    stores = [store.indices[len(declare.versions) :] for store in find(Store, writer) if store.buffer is declare.buffer]
    loads = [load.indices[len(declare.versions) :] for load in find(Load, reader) if load.buffer is declare.buffer]
    return any(all(map(overlap, store, load)) for store in stores for load in loads)
