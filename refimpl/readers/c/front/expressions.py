"""clang's expressions, and the types that are written in them, as `syntax` nodes."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod

from refimpl.errors import InputError, Position
from refimpl.ir import Const, DType
from refimpl.readers.c.front import initialisers, libclang
from refimpl.readers.c.front.libclang import Cursor, Type, expressions_in, kind, type_kind
from refimpl.readers.c.front.parsing import MARK
from refimpl.readers.c.front.printout import Printout, is_designated
from refimpl.readers.c.front.types import ARRAYS, Types, constant_extent, is_variably_modified
from refimpl.readers.c.options import Target
from refimpl.readers.c.syntax import nodes
from refimpl.readers.c.syntax.nodes import Expression
from refimpl.readers.c.syntax.types import (
    FUNCTION,
    ArrayType,
    CType,
    OpaqueType,
    PointerType,
    RecordType,
    VectorType,
    describe,
    path_to,
)

_LITERALS = ("IntegerLiteral", "FloatingLiteral", "CharacterLiteral", "CXXBoolLiteralExpr")
_ARITHMETIC = ("+", "-", "*", "/")


class _Unrounded(nodes.Cast):
    """The end of a 16-bit float operation that is done in `float`. Another such operation takes it unrounded."""


class ExpressionConverter(ABC):
    def __init__(self, target: Target) -> None:
        self.target, self.types = target, Types()
        self.type_names: dict[int, nodes.TypeName] = {}
        self.assumptions: dict[object, str] = {}  # each holds if its node is reached
        self.printout: Printout

    @abstractmethod
    def variable(self, declaration: Cursor) -> nodes.Variable: ...

    @abstractmethod
    def function(self, declaration: Cursor) -> nodes.Function | None: ...

    @abstractmethod
    def items(self, statement: Cursor) -> list[nodes.Statement]: ...

    def expression(self, cursor: Cursor) -> Expression:
        at, name = libclang.position(cursor.location), kind(cursor)
        try:
            ctype = self.types.of(cursor.type)
            if isinstance(ctype, OpaqueType) and name != "DeclRefExpr" and ctype.name != "function":
                raise InputError(f"the type '{ctype.name}' is not supported")
            if name in _LITERALS:
                return self._constant(cursor, at)
            if not (convert := getattr(self, f"_{name}", None)):
                raise InputError(f"this kind of expression ({name}) is not supported")
            converted: Expression = convert(cursor, at)
            if isinstance(converted, nodes.Assignment | nodes.Subscript) and isinstance(ctype, PointerType):
                return self._with_pointer_type(converted, ctype, cursor)
            return converted
        except InputError as error:
            return nodes.Refused(at, error.cause)

    def _with_pointer_type(
        self, node: nodes.Assignment | nodes.Subscript, ctype: PointerType, cursor: Cursor
    ) -> Expression:
        """`*(char **)&p` is the variable `p`, but its value moves by bytes."""
        if is_variably_modified(cursor.type):
            return node
        if isinstance(node, nodes.Subscript):
            is_read = kind(cursor) == "UnexposedExpr" and isinstance(
                self.types.of(expressions_in(cursor)[0].type), PointerType
            )
            return nodes.Cast(node.position, ctype, node) if is_read else node
        if not isinstance(node.target, nodes.Subscript):
            return node
        node.computed_in = ctype
        return nodes.Cast(node.position, ctype, node)

    def written_type(self, ctype: Type, inner: list[Cursor]) -> CType:
        """`inner` holds the typedef names and the expressions that are written in the type, the outermost last."""
        if not is_variably_modified(ctype):
            return self.types.of(ctype)
        ctype = ctype.get_canonical()
        if len(inner) == 1 and _depth(inner[0].type) == _depth(ctype):
            if kind(inner[0]) == "TypeRef":
                return self.type_names[libclang.identity(inner[0].referenced)]
            return nodes.TypeOf(self.expression(inner[0]))
        if type_kind(ctype) == "Pointer":
            return PointerType(self.written_type(ctype.get_pointee(), inner))
        if type_kind(ctype) == "IncompleteArray":
            return ArrayType(self.written_type(ctype.get_array_element_type(), inner), None)
        if not (inner and libclang.is_expression(inner[-1])):
            return OpaqueType(ctype.spelling)
        element = self.written_type(ctype.get_array_element_type(), inner[:-1])
        if type_kind(ctype) == "VariableArray":
            return nodes.VariableArray(element, self.expression(inner[-1]))
        return ArrayType(element, constant_extent(ctype))

    def initialiser(self, ctype: CType, cursor: Cursor, *, static: bool) -> Expression:
        item = self._item(cursor, static)
        if isinstance(item.content, Expression) and not isinstance(ctype, ArrayType):
            return item.content
        at = libclang.position(cursor.location)
        try:
            return nodes.Initialiser(at, initialisers.spread(ctype, item))
        except InputError as error:
            return nodes.Refused(at, error.cause)

    def _item(self, cursor: Cursor, static: bool) -> initialisers.Item:
        if kind(cursor) == "InitListExpr" and not isinstance(self.types.of(cursor.type), VectorType):
            return initialisers.Item((), [self._item(child, static) for child in cursor.get_children()])
        if is_designated(cursor):
            *designators, value = cursor.get_children()
            item = self._item(value, static)
            if (keys := self._designators(cursor, designators)) is None:
                cause = "a range in this initialiser is not supported"
                return initialisers.Item((), nodes.Refused(libclang.position(cursor.location), cause))
            return initialisers.Item(keys, item.content, item.type)
        ctype = self.types.of(cursor.type)
        if static and isinstance(ctype, DType) and (known := libclang.constant(cursor)) is not None and known == known:
            return initialisers.Item((), nodes.Literal(libclang.position(cursor.location), Const(known, ctype)), ctype)
        return initialisers.Item((), self.expression(cursor), ctype)

    def _designators(self, item: Cursor, parts: list[Cursor]) -> tuple[str | int | range, ...] | None:
        has_ranges = sum(map(libclang.is_expression, parts)) > 1 and "..." in self.printout.tokens
        if (ranges := self.printout.ranges.get(libclang.identity(item)) if has_ranges else []) is None:
            return None
        keys: list[str | int | range] = []
        rest, is_range = iter(parts), iter(ranges)
        for part in rest:
            if libclang.is_expression(part):
                low = int(libclang.constant(part) or 0)
                keys.append(range(low, int(libclang.constant(next(rest)) or 0) + 1) if next(is_range, False) else low)
            elif part.spelling.isidentifier():
                keys.append(part.spelling)
        return tuple(keys)

    def _constant(self, cursor: Cursor, at: Position) -> Expression:
        value, dtype = libclang.constant(cursor), self.types.number(cursor.type)
        if value is None or dtype is None:
            raise InputError("this kind of expression is not supported")
        return nodes.Literal(at, Const(value, dtype))

    def _operands(self, cursor: Cursor) -> list[Expression]:
        return [self.expression(child) for child in expressions_in(cursor)]

    def _InitListExpr(self, cursor: Cursor, at: Position) -> Expression:
        ctype = self.types.of(cursor.type)
        assert isinstance(ctype, VectorType)
        parts = zip(self._operands(cursor), expressions_in(cursor), strict=True)
        is_lane = self.types.number
        items = [nodes.Cast(at, ctype.element, part) if is_lane(child.type) else part for part, child in parts]
        return nodes.VectorLiteral(at, ctype, items)

    def _ParenExpr(self, cursor: Cursor, at: Position) -> Expression:
        return self._operands(cursor)[0]

    def _UnexposedExpr(self, cursor: Cursor, at: Position) -> Expression:
        children = expressions_in(cursor)
        if len(children) == 1 and _may_be_swizzled(children[0].type) and self.printout.has_swizzles:
            raise InputError("naming a vector's lanes as members is not supported")
        if len(children) == 1 and children[0].extent == cursor.extent:
            return self._implicit_cast(cursor, children[0], at)
        if len(children) == 4 and libclang.identity(children[0]) in map(libclang.identity, _spine(children[1])):
            first, other = self.expression(children[0]), self.expression(children[3])
            return nodes.Conditional(at, first, None, other, self.types.number(cursor.type))
        if len(children) == 3 and "__builtin_choose_expr" in self.printout.tokens:
            chooses = libclang.constant(children[0])
            if chooses is not None and (chosen := children[1 if chooses else 2]).type == cursor.type:
                return self.expression(chosen)
        return self._constant(cursor, at)  # such as offsetof

    def _implicit_cast(self, cursor: Cursor, child: Cursor, at: Position) -> Expression:
        operand, source, to = self.expression(child), self.types.of(child.type), self.types.of(cursor.type)
        decays = isinstance(source, ArrayType) and to == PointerType(source.element)
        if to == source or decays or isinstance(operand, nodes.FunctionName) or is_variably_modified(cursor.type):
            return operand
        return nodes.Cast(at, PointerType(to.element) if isinstance(to, ArrayType) else to, operand)

    def _CStyleCastExpr(self, cursor: Cursor, at: Position) -> Expression:
        *inner, operand = written_parts(cursor)
        return nodes.Cast(at, self.written_type(cursor.type, inner), self.expression(operand))

    def _CXXNullPtrLiteralExpr(self, cursor: Cursor, at: Position) -> Expression:
        return nodes.Literal(at, Const(0, DType.int32))

    def _StringLiteral(self, cursor: Cursor, at: Position) -> Expression:
        ctype = self.types.of(cursor.type)
        if not (cursor.spelling.startswith('"') and isinstance(ctype, ArrayType) and isinstance(ctype.element, DType)):
            raise InputError("wide strings are not supported")
        return nodes.Text(at, ast.literal_eval(f"b{cursor.spelling}") + b"\0", ctype.element)

    def _DeclRefExpr(self, cursor: Cursor, at: Position) -> Expression:
        declaration = cursor.referenced
        if kind(declaration) == "EnumConstantDecl":
            return self._constant(cursor, at)
        if kind(declaration) == "FunctionDecl":
            function = self.function(declaration)
            return nodes.FunctionName(
                at, declaration.spelling, function, not function and Printout(declaration).never_returns
            )
        return nodes.Name(at, self.variable(declaration))

    def _UnaryOperator(self, cursor: Cursor, at: Position) -> Expression:
        (symbol, is_postfix), (child,) = libclang.unary_symbol(cursor), expressions_in(cursor)
        operand, dtype = self.expression(child), self.types.number(cursor.type)
        if symbol == "__extension__" or (symbol in "&*" and FUNCTION in map(self.types.of, (child.type, cursor.type))):
            return operand
        if symbol in ("++", "--"):
            wide = dtype and (DType.float32 if dtype.is_float else DType.int32) if dtype and dtype.bits < 32 else dtype
            one = nodes.Literal(at, Const(1, wide or DType.int32))
            return nodes.Assignment(at, symbol[0], operand, one, wide, is_postfix)
        if symbol == "*":
            return self._dereferenced(operand, cursor.type, at)
        if symbol == "&":
            return nodes.AddressOf(at, operand)
        if symbol not in "+-~!":
            raise InputError(f"'{symbol}' is not supported")
        if isinstance(operand, _Unrounded) and symbol in "+-":
            return _Unrounded(at, operand.type, nodes.Unary(at, symbol, operand.operand))
        return nodes.Unary(at, symbol, operand)

    def _dereferenced(self, pointer: Expression, pointee: Type, at: Position) -> Expression:
        return nodes.Subscript(at, pointer, nodes.Literal(at, Const(0)), max(pointee.get_align(), 1))

    def _BinaryOperator(self, cursor: Cursor, at: Position) -> Expression:
        symbol, (left, right) = libclang.binary_symbol(cursor), expressions_in(cursor)
        if (
            symbol in ("<", "<=", ">", ">=")
            and len({self._lanes_as_written(side) for side in (left, right)} - {None}) > 1
        ):
            raise InputError("ordering vectors of two types is not supported, since gcc and clang disagree on it")
        if isinstance(left := self.expression(left), nodes.Call) and (name := _marked_builtin(left)):
            return nodes.Call(at, nodes.FunctionName(at, name, None), self._operands(right), self.types.of(cursor.type))
        right = self.expression(right)
        if symbol == "=":
            return nodes.Assignment(at, "", left, right)
        dtype = self.types.number(cursor.type)
        if dtype and symbol in _ARITHMETIC and self.target.computes_in_float(dtype):
            result = _Unrounded(at, dtype, nodes.Binary(at, symbol, _in_float(left), _in_float(right), DType.float32))
            self.assumptions[result] = f"{dtype} expressions are evaluated in float32 and then rounded, as clang does"
            return result
        node = nodes.Comma if symbol == "," else nodes.Logical if symbol in ("&&", "||") else nodes.Binary
        return node(at, symbol, left, right, dtype)

    def _lanes_as_written(self, operand: Cursor) -> DType | None:
        """Of a vector, before clang converts it."""
        if not isinstance(self.types.of(operand.type), VectorType):
            return None
        ctype = self.types.of(_spine(operand)[-1].type)
        return ctype.element if isinstance(ctype, VectorType) else None

    def _CompoundAssignOperator(self, cursor: Cursor, at: Position) -> Expression:
        symbol, (left, right) = libclang.binary_symbol(cursor)[:-1], expressions_in(cursor)
        own, value = self.types.number(left.type), self.expression(right)
        wide = own and self.types.number(right.type)  # clang has converted the value to the type of the operation
        if own and symbol in ("<<", ">>"):
            wide = own if own.bits >= 32 else DType.int32
        elif wide and self.target.computes_in_float(wide):
            wide, value = DType.float32, _in_float(value)
        return nodes.Assignment(at, symbol, self.expression(left), value, wide)

    def _ConditionalOperator(self, cursor: Cursor, at: Position) -> Expression:
        condition, then, otherwise = self._operands(cursor)
        return nodes.Conditional(at, condition, then, otherwise, self.types.number(cursor.type))

    def _ArraySubscriptExpr(self, cursor: Cursor, at: Position) -> Expression:
        base, index = sorted(expressions_in(cursor), key=lambda child: self.types.number(child.type) is not None)
        return nodes.Subscript(at, self.expression(base), self.expression(index), max(cursor.type.get_align(), 1))

    def _MemberRefExpr(self, cursor: Cursor, at: Position) -> Expression:
        (child,) = expressions_in(cursor)
        while kind(child) == "MemberRefExpr" and not child.spelling.isidentifier():
            (child,) = expressions_in(child)
        owner, record = self.expression(child), child.type.get_canonical()
        if type_kind(record) != "Record":
            record = record.get_pointee() if type_kind(record) == "Pointer" else record.get_array_element_type()
            owner = self._dereferenced(owner, record, at)
        ctype = self.types.of(record)
        if not (isinstance(ctype, RecordType) and (path := path_to(ctype, cursor.spelling))):
            raise InputError(f"the member '{cursor.spelling}' of {describe(ctype)} is not supported")
        return nodes.Member(at, owner, path)

    def _CallExpr(self, cursor: Cursor, at: Position) -> Expression:
        callee, *arguments = self._operands(cursor)
        if isinstance(callee, nodes.FunctionName) and callee.name == "__builtin_constant_p":
            answer = nodes.Literal(at, Const(libclang.constant(cursor) or 0, DType.int32))
            self.assumptions[answer] = "__builtin_constant_p answers as it does without optimisation"
            return answer
        return nodes.Call(at, callee, arguments, self.types.of(cursor.type))

    def _UnaryExpr(self, cursor: Cursor, at: Position) -> Expression:
        """`sizeof` and `_Alignof`."""
        dtype, inner = self.types.number(cursor.type), expressions_in(cursor)
        if dtype is None or libclang.constant(cursor) is not None:
            return self._constant(cursor, at)
        if len(inner) != 1 or not is_variably_modified(inner[0].type):
            raise InputError("this use of sizeof is not supported")
        return nodes.SizeOf(at, nodes.TypeOf(self.expression(inner[0])), dtype)

    def _GenericSelectionExpr(self, cursor: Cursor, at: Position) -> Expression:
        arms = [arm for arm in expressions_in(cursor)[1:] if arm.type.get_canonical() == cursor.type.get_canonical()]
        if len(arms) > 1 and all(isinstance(self.expression(arm), nodes.Literal) for arm in arms):
            return self._constant(cursor, at)
        if len(arms) != 1:
            raise InputError("_Generic with several choices of one type is not supported")
        return self.expression(arms[0])

    def _CompoundLiteralExpr(self, cursor: Cursor, at: Position) -> Expression:
        ctype = self.types.of(cursor.type)
        given = self.initialiser(ctype, expressions_in(cursor)[-1], static=False)
        alignment = max(cursor.type.get_align(), 1)
        return nodes.CompoundLiteral(at, nodes.Variable(at, "literal", ctype, initialiser=given, alignment=alignment))

    def _StmtExpr(self, cursor: Cursor, at: Position) -> Expression:
        return nodes.BlockValue(at, self.items(next(cursor.get_children())))


def _marked_builtin(call: nodes.Call) -> str | None:
    name = call.callee.name if isinstance(call.callee, nodes.FunctionName) else ""
    return name.replace(MARK, "__builtin_") if name.startswith(MARK) else None


def _may_be_swizzled(ctype: Type) -> bool:
    """clang's interface does not tell `v.yx` from a conversion."""
    ctype = ctype.get_canonical()
    return type_kind(ctype.get_pointee().get_canonical() if type_kind(ctype) == "Pointer" else ctype) == "ExtVector"


def written_parts(cursor: Cursor) -> list[Cursor]:
    return [child for child in cursor.get_children() if libclang.is_expression(child) or kind(child) == "TypeRef"]


def _depth(ctype: Type) -> int:
    """The number of pointers and arrays round its innermost type."""
    ctype = ctype.get_canonical()
    if type_kind(ctype) in ARRAYS:
        return 1 + _depth(ctype.get_array_element_type())
    return 1 + _depth(ctype.get_pointee()) if type_kind(ctype) == "Pointer" else 0


def _spine(cursor: Cursor) -> list[Cursor]:
    """The cursor, and what its implicit conversions apply to."""
    below = expressions_in(cursor) if kind(cursor) == "UnexposedExpr" else []
    return [cursor, *(_spine(below[0]) if len(below) == 1 else ())]


def _in_float(operand: Expression) -> Expression:
    return operand.operand if isinstance(operand, _Unrounded) else nodes.Cast(operand.position, DType.float32, operand)
