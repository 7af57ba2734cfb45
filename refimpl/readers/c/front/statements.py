"""clang's statements and declarations as `syntax` nodes. Only what something names is converted."""

from __future__ import annotations

from itertools import pairwise

from refimpl.errors import InputError, Position
from refimpl.readers.c.front import attributes, libclang, pragmas
from refimpl.readers.c.front.expressions import ExpressionConverter, written_parts
from refimpl.readers.c.front.libclang import Cursor, expressions_in, identity, kind
from refimpl.readers.c.front.numerals import numbers_of
from refimpl.readers.c.front.parsing import Parsed
from refimpl.readers.c.front.printout import Printout
from refimpl.readers.c.front.types import is_const, is_variably_modified
from refimpl.readers.c.syntax import nodes, survey
from refimpl.readers.c.syntax.nodes import Statement

_MARKERS = ("LabelStmt", "CaseStmt", "DefaultStmt")
_WITH_NO_EFFECT = ("StaticAssert", "FunctionDecl", "StructDecl", "UnionDecl", "EnumDecl", "UnexposedDecl")


class Converter(ExpressionConverter):
    """`cursors` leads back from each function, and each variable outside one, to its definition."""

    def __init__(self, parsed: Parsed) -> None:
        super().__init__(parsed.target)
        self.pragmas = parsed.pragmas
        self.cursors: dict[nodes.Function | nodes.Variable, Cursor] = {}
        self._variables: dict[int, nodes.Variable] = {}
        self._functions: dict[int, nodes.Function] = {}

    def function(self, declaration: Cursor) -> nodes.Function | None:
        """It has no body until `define` gives it one."""
        if (key := identity(declaration)) not in self._functions:
            if (cursor := declaration.get_definition()) is None:
                return None
            at, result = libclang.position(cursor.location), self.types.of(cursor.result_type)
            self._functions[key] = nodes.Function(at, cursor.spelling, result)
            self.cursors[self._functions[key]] = cursor
        return self._functions[key]

    def define(self, function: nodes.Function) -> None:
        if function.body is not None:
            return
        cursor = self.cursors[function]
        self.printout = Printout(cursor)
        function.parameters = [self.variable(parameter) for parameter in cursor.get_arguments()]
        try:
            if libclang.type_kind(cursor.type) == "FunctionProto" and cursor.type.is_function_variadic():
                raise InputError(f"'{function.name}' has '...' among its parameters, which is not supported")
            attributes.apply(function, [self.printout, Printout(cursor.canonical)])
            function.body = self.statement([*cursor.get_children()][-1])
        except InputError as error:
            function.body = nodes.Refused(function.position, error.cause)

    def variable(self, declaration: Cursor) -> nodes.Variable:
        if (key := identity(declaration)) in self._variables:
            return self._variables[key]
        cursor = declaration.get_definition() or declaration
        given, parts = libclang.initialiser(cursor), written_parts(cursor)
        is_static, at = libclang.has_static_storage(cursor), libclang.position(cursor.location)
        ctype = self.written_type(cursor.type, parts[:-1] if given is not None else parts)
        variable = self._variables[key] = nodes.Variable(at, cursor.spelling, ctype, is_static, is_const(cursor.type))
        variable.is_restrict, variable.is_parameter = _is_restrict(cursor), kind(cursor) == "ParmDecl"
        variable.is_thread_local = is_static and cursor.tls_kind.name != "NONE"
        variable.alignment = self._alignment(cursor)
        is_outside = is_static and cursor.linkage.name != "NO_LINKAGE"
        if is_outside:
            self.cursors[variable] = cursor
        if cursor.linkage.name == "EXTERNAL" and not (variable.is_const and given is not None):
            variable.problem = "other files can read and write it; make it a parameter, static or const"
        elif given is not None and (numbers := numbers_of(cursor, ctype)) is not None:
            variable.initialiser = nodes.Initialiser(at, {}, numbers)
        elif given is not None:
            outer = self.printout
            self.printout = Printout(cursor) if is_outside else outer
            variable.initialiser = self.initialiser(ctype, given, static=is_static)
            self.printout = outer
        return variable

    def _alignment(self, variable: Cursor) -> int | None:
        ctype = variable.type
        while libclang.type_kind(ctype) == "VariableArray":
            ctype = ctype.get_array_element_type()
        if any(kind(child) == "attribute(aligned)" for child in variable.get_children()):
            asked = Printout(variable).alignments()
            return max(asked) if asked else None
        is_large_array = libclang.type_kind(variable.type.get_canonical()) == "ConstantArray" and ctype.get_size() >= 16
        return max(int(ctype.get_align()), self.target.array_alignment if is_large_array else 1)

    def statement(self, cursor: Cursor) -> Statement:
        """It is a block even without braces."""
        items = self._flat(cursor)
        is_single = len(items) == 1 and not isinstance(items[0], nodes.Declaration) and not _has_literal(items[0])
        return items[0] if is_single else nodes.Compound(libclang.position(cursor.location), items)

    def items(self, statement: Cursor) -> list[Statement]:
        inner = statement.get_children() if kind(statement) == "CompoundStmt" else [statement]
        items = [item for child in inner for item in self._flat(child)]
        for loop, label in pairwise(items):
            if isinstance(loop, nodes.Loop) and isinstance(label, nodes.Label):
                for jump in survey.jumps_in(loop):
                    if jump.label == label.name:  # as a `break` it can become the loop's test
                        jump.kind, jump.label = "break", ""
        return items

    def _flat(self, cursor: Cursor) -> list[Statement]:
        """A label becomes an item of its own, before the statement that it marks."""
        found: list[Statement] = []
        while (name := kind(cursor)) in _MARKERS:
            at, (*values, below) = libclang.position(cursor.location), cursor.get_children()
            ends = [int(libclang.constant(value) or 0) for value in values if name == "CaseStmt"]
            case = nodes.Case(at, (ends[0], ends[-1]) if ends else None)
            found.append(nodes.Label(at, cursor.spelling) if name == "LabelStmt" else case)
            cursor = below
        if libclang.is_expression(cursor):
            return [*found, self.expression(cursor)]
        at = libclang.position(cursor.location)
        try:
            if not (convert := getattr(self, f"_{name}", None)):
                raise InputError(f"this kind of statement ({name}) is not supported")
            return [*found, *convert(cursor, at)]
        except InputError as error:
            return [*found, nodes.Refused(at, error.cause)]

    def _NullStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        return []

    def _CompoundStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        return [nodes.Compound(at, self.items(cursor))]

    def _UnexposedStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        """A statement with an attribute, which `attributes` has seen, unless it came from a pragma."""
        children = list(cursor.get_children())
        if len(children) != 1 or "#" in self.printout.tokens:
            raise InputError("this kind of statement is not supported")
        return self._flat(children[0])

    def _DeclStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        found: list[Statement] = []
        for child in cursor.get_children():
            if (name := kind(child)) == "VarDecl":
                if (variable := self.variable(child)) not in self.cursors:
                    found.append(nodes.Declaration(variable.position, variable))
            elif name == "TypedefDecl":
                if is_variably_modified(ctype := child.underlying_typedef_type):
                    declared = nodes.TypeName(self.written_type(ctype, written_parts(child)))
                    found.append(nodes.Declaration(at, self.type_names.setdefault(identity(child), declared)))
            elif name not in _WITH_NO_EFFECT:
                raise InputError(f"this kind of declaration ({name}) is not supported")
        return found

    def _IfStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        test, then, *otherwise = cursor.get_children()
        condition = self.expression(test)
        match condition:
            case nodes.Call(callee=nodes.FunctionName(name=pragmas.DIRECTIVE), arguments=[nodes.Literal() as k, *rest]):
                pragma = self.pragmas[int(k.value.value)]
                arguments = [call.arguments[1:] for call in rest if isinstance(call, nodes.Call)]
                clauses = [nodes.Clause(c[0], c[1], given) for c, given in zip(pragma.clauses, arguments, strict=True)]
                return [nodes.Directive(at, pragma.words, clauses, self.statement(otherwise[0]))]
        branch = nodes.Branch(at, condition, self.statement(then), self.statement(otherwise[0]) if otherwise else None)
        return [nodes.Compound(at, [branch]) if _has_literal(condition) else branch]

    def _ForStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        *header, body = cursor.get_children()
        present = [bool(header)] * 3 if len(header) in (0, 3) else self.printout.loop_parts.get(identity(cursor), [])
        if sum(present) != len(header):
            raise InputError("the parts of this for loop cannot be told apart")
        start, test, step = (header.pop(0) if is_there else None for is_there in present)
        first = self._flat(start) if start else []
        before, after = (self.expression(part) if part else None for part in (test, step))
        return [nodes.Loop(at, first, before, self.statement(body), after, None)]

    def _WhileStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        test, body = cursor.get_children()
        return [nodes.Loop(at, [], self.expression(test), self.statement(body), None, None)]

    def _DoStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        body, test = cursor.get_children()
        return [nodes.Loop(at, [], None, self.statement(body), None, self.expression(test))]

    def _SwitchStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        value, body = cursor.get_children()
        switch = nodes.Switch(at, self.expression(value), self.items(body))
        return [nodes.Compound(at, [switch]) if _has_literal(switch.value) else switch]

    def _BreakStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        return [nodes.Jump(at, "break")]

    def _ContinueStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        return [nodes.Jump(at, "continue")]

    def _ReturnStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        return [nodes.Jump(at, "return", *map(self.expression, expressions_in(cursor)))]  # type: ignore[arg-type]

    def _GotoStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        return [nodes.Jump(at, "goto", label=next(cursor.get_children()).spelling)]

    def _GCCAsmStmt(self, cursor: Cursor, at: Position) -> list[Statement]:
        """One with no text only holds the optimiser back, and leaves its operands as they are."""
        parts = self.printout.assembly.get(identity(cursor), [[]])
        outputs = parts[1] if len(parts) > 1 else []
        if parts[0] != ['""'] or len(parts) > 4 or any(token.startswith('"=') for token in outputs):
            raise InputError("inline assembly is not supported, unless it is empty and has no '=' output")
        return [*self._operands(cursor)]


def _has_literal(node: Statement) -> bool:
    """Whether it is an expression with a compound literal, which ends with the block round it."""
    parts = survey.walk(node) if isinstance(node, nodes.Expression) else ()
    return any(isinstance(part, nodes.CompoundLiteral) for part in parts)


def _is_restrict(declaration: Cursor) -> bool:
    """Also `x[restrict n]`, which only the type's spelling shows."""
    if declaration.type.get_canonical().is_restrict_qualified():
        return True
    is_array = kind(declaration) == "ParmDecl" and "[" in (spelling := declaration.type.spelling)
    return is_array and "restrict" in spelling.partition("[")[2].partition("]")[0]
