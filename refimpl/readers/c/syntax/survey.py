"""Questions that the tree answers before anything is run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from refimpl.readers.c.syntax import nodes
from refimpl.readers.c.syntax.nodes import Expression, Statement, Variable
from refimpl.readers.c.syntax.types import ArrayType, PointerType

_HOLDERS = (Statement, nodes.Clause, nodes.VariableArray, nodes.TypeOf, nodes.TypeName, ArrayType, PointerType)
_DECLARING = (nodes.Declaration, nodes.CompoundLiteral)


def parts(node: object) -> list[object]:
    """What lies right below. A variable lies below its declaration, and a callee's body below nothing."""
    kinds = (*_HOLDERS, Variable) if isinstance(node, _DECLARING) else _HOLDERS
    found: list[object] = []
    for value in vars(node).values():
        if isinstance(value, kinds):
            found.append(value)
        elif type(value) is list or type(value) is dict:
            found += [part for part in (value.values() if type(value) is dict else value) if isinstance(part, kinds)]
    return found


def walk(*roots: object) -> Iterator[object]:
    stack = [root for root in reversed(roots) if root is not None]
    while stack:
        yield (node := stack.pop())
        stack += reversed(parts(node))


def named(*roots: object) -> list[Variable]:
    """Once for each mention."""
    return [node.variable for node in walk(*roots) if isinstance(node, nodes.Name)]


def assigned(*roots: object) -> set[Variable]:
    targets = (node.target for node in walk(*roots) if isinstance(node, nodes.Assignment))
    return {target.variable for target in targets if isinstance(target, nodes.Name)}


def changed(*roots: object, by_address: bool = True) -> set[Variable]:
    """Those of which a part is assigned or, with `by_address`, has its address taken."""
    found = set()
    for node in walk(*roots):
        if isinstance(node, nodes.Assignment) or (by_address and isinstance(node, nodes.AddressOf)):
            target = node.target if isinstance(node, nodes.Assignment) else node.operand
            while isinstance(target, nodes.Subscript | nodes.Member):
                target = target.base if isinstance(target, nodes.Subscript) else target.owner
            if isinstance(target, nodes.Name):
                found.add(target.variable)
    return found


def callees(*roots: object) -> list[nodes.Function]:
    return [node.function for node in walk(*roots) if isinstance(node, nodes.FunctionName) and node.function]


def labels_jumped_to(*roots: object) -> set[str]:
    return {node.label for node in walk(*roots) if isinstance(node, nodes.Jump) and node.kind == "goto"}


def jumps_in(loop: nodes.Loop) -> Iterator[nodes.Jump]:
    """Those that stand where a `break` would leave this loop."""
    stack: list[object] = [loop.body]
    while stack:
        if isinstance(node := stack.pop(), nodes.Jump):
            yield node
        elif isinstance(node, nodes.Compound | nodes.Branch):
            stack += parts(node)


def always_jumps(node: Statement | None) -> bool:
    if isinstance(node, nodes.Compound):
        return any(map(always_jumps, node.items)) and not any(isinstance(item, nodes.Label) for item in node.items)
    if isinstance(node, nodes.Branch):
        return always_jumps(node.then) and always_jumps(node.otherwise)
    return isinstance(node, nodes.Jump)


def unsequenced(operands: Iterable[Expression]) -> Variable | None:
    """A variable that one operand surely assigns and another surely uses, which C leaves undefined."""
    evaluated = [list(_surely_evaluated(operand)) for operand in operands]
    for own in evaluated:
        for node in own:
            if isinstance(node, nodes.Assignment) and isinstance(node.target, nodes.Name):
                others = (other for rest in evaluated if rest is not own for other in rest)
                if any(isinstance(other, nodes.Name) and other.variable is node.target.variable for other in others):
                    return node.target.variable
    return None


def _surely_evaluated(root: Expression) -> Iterator[object]:
    stack: list[object] = [root]
    while stack:
        yield (node := stack.pop())
        if isinstance(node, nodes.Logical | nodes.Conditional):
            stack.append(node.left if isinstance(node, nodes.Logical) else node.condition)
        elif not isinstance(node, nodes.BlockValue | nodes.SizeOf | nodes.AddressOf):
            stack += (part for part in parts(node) if isinstance(part, Expression))


def least_size(function: nodes.Function, known: dict[nodes.Function, int]) -> int:
    """How many expressions each call surely evaluates, with its own calls inlined. `known` holds earlier answers."""
    if function not in known:
        known[function] = size = 0  # for recursion
        for item in function.body.items if isinstance(function.body, nodes.Compound) else ():
            for node in _surely_evaluated(first) if isinstance(first := _first_part(item), Expression) else ():
                match node:
                    case nodes.Call(callee=nodes.FunctionName(function=nodes.Function() as callee)):
                        size += least_size(callee, known)
                size += 1
            if any(isinstance(node, nodes.Jump) for node in walk(item)):
                break
        known[function] = size
    return known[function]


def _first_part(item: Statement) -> Statement | None:
    match item:
        case nodes.Declaration(declared=Variable(is_static=False) as variable):
            return variable.initialiser
        case nodes.Jump():
            return item.value
        case nodes.Branch():
            return item.condition
    return item


def is_changed_unsequenced(node: nodes.Assignment) -> bool:
    """As in `i = i++`, where nothing orders the two stores."""
    stack: list[object] = [node.value]
    while stack:
        inner = stack.pop()
        if isinstance(inner, nodes.Assignment) and named(inner.target) == named(node.target):
            return isinstance(inner.target, nodes.Name)
        if isinstance(inner, nodes.Cast | nodes.Unary | nodes.Subscript) or type(inner) is nodes.Binary:
            stack += parts(inner)
    return False


def nested_case(switch: nodes.Switch) -> nodes.Case | None:
    """A label of this switch that stands inside another statement, as in Duff's device."""
    stack: list[object] = [item for item in switch.items if not isinstance(item, nodes.Case)]
    while stack:
        if isinstance(node := stack.pop(), nodes.Case):
            return node
        if not isinstance(node, nodes.Switch):
            stack += parts(node)
    return None
