"""Statements."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from refimpl.errors import InputError
from refimpl.ir import AssertKind, Const
from refimpl.ir.vectors import Value
from refimpl.readers.builder import accesses
from refimpl.readers.tvm import attributes, memory, numbers, threads
from refimpl.readers.tvm.function import Function
from refimpl.readers.tvmscript import fragments, syntax
from refimpl.readers.tvmscript.assignments import Assignments
from refimpl.readers.tvmscript.blocks import Blocks
from refimpl.readers.tvmscript.expressions import Expressions
from refimpl.readers.tvmscript.loops import Loops

# Lists and hints that run nothing. A block looks at its own T.reads and T.writes.
_INERT = frozenset(
    {"reads", "writes", "func_name", "func_ret", "prefetch", "preflattened_buffer", "hint"}
    | {"start_profile_intrinsic", "end_profile_intrinsic"}
)


class Statements:
    def __init__(self, function: Function, source: ast.FunctionDef) -> None:
        self.function = function
        self.expressions = Expressions(function)
        self.loops = Loops(self.expressions)
        self.assignments = Assignments(self.loops, source)
        self.blocks = Blocks(self.loops, self.assignments.buffers, self.read)
        self.reducer: ast.Call | None = None  # of the latest `reduce_scope`

    def read(self, body: Sequence[ast.stmt]) -> None:
        """Adds to the block that is open."""
        for statement in body:
            with self.function.at(statement.lineno):
                self._statement(statement, body[-1].end_lineno or 0)

    def _statement(self, node: ast.stmt, last_line: int) -> None:
        function = self.function
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr(value=ast.Call() as call):
                self._call(call)
            case ast.Assign(targets=[ast.Subscript() as target]):
                self.assignments.store(target.value, syntax.elements(target.slice), node.value)
            case ast.AugAssign(target=ast.Subscript() | ast.Name() as target):
                value = ast.copy_location(ast.BinOp(target, node.op, node.value), node)
                self._statement(ast.copy_location(ast.Assign([target], value), node), last_line)
            case ast.Assign(targets=[_]):
                self.assignments.assign(syntax.assignments(node), last_line)
            case ast.AnnAssign(target=ast.Name(id=name)):
                self.assignments.annotated(name, node.annotation, node.value, last_line)
            case ast.Assert():
                self._assert(node.test, node.msg)
            case ast.If():
                condition = self.expressions.condition(node.test)
                function.branch(condition, lambda: self.read(node.body), lambda: self.read(node.orelse))
            case ast.For(orelse=[]):
                with function.block():
                    self.loops.open(syntax.names(node.target), node.iter)
                    self.read(node.body)
            case ast.With(items=[item]) if syntax.callee(item.context_expr) in ("block", "sblock"):
                self.blocks.lower(node)
            case ast.With():
                self._with(node)
            case _:
                raise syntax.unsupported(node)

    def _with(self, node: ast.With) -> None:
        outer = self.reducer
        with self.function.block():
            for item in node.items:
                if not isinstance(item.context_expr, ast.Call):
                    raise syntax.unsupported(item.context_expr)
                if item.optional_vars:
                    self.assignments.assign([(item.optional_vars, item.context_expr)], 0)
                else:
                    self._call(item.context_expr)
            self.read(node.body)
        self.reducer = outer

    def _assert(self, test: ast.expr, note: ast.expr | None) -> None:
        text = note.elts[-1] if isinstance(note, ast.Tuple) and note.elts else note
        parts = [part.value for part in syntax.elements(text) if isinstance(part, ast.Constant)] if text else []
        message = "".join(map(str, parts)) or ast.unparse(test)
        self.function.require(self.expressions.condition(test), message, AssertKind.WRITTEN)

    def _call(self, call: ast.Call) -> None:
        callee, store = syntax.callee(call), self.assignments.store
        if callee in _INERT:
            return
        match callee, call:
            case "evaluate", ast.Call(args=[ast.Call() as inner]):
                self._call(inner)
            case "evaluate", _:
                self._evaluate(syntax.arguments(call, "value")["value"])
            case "func_attr", _:
                for key, value in syntax.dictionary(syntax.arguments(call, "attrs")["attrs"]).items():
                    attributes.note_on_function(self.function, key, ast.unparse(value))
            case "block_attr" | "sblock_attr", _:
                attributes.check(syntax.dictionary(syntax.arguments(call, "attrs")["attrs"]), "block")
            case "attr", _:
                self._attribute(call)
            case "Assert", _:
                given = syntax.arguments(call, "condition message? error_kind?")
                self._assert(given["condition"], given.get("message"))
            case "assume", _:  # LLVM relies on it
                self._assert(syntax.arguments(call, "cond * dtype?")["cond"], None)
            case "launch_thread", _:
                self.loops.launch(None, call)
            case "tvm_storage_sync", _:
                threads.barrier(self.function, syntax.string(syntax.arguments(call, "scope * dtype?")["scope"]))
            case "tvm_thread_allreduce", _:
                self._allreduce(call)
            case str(), _ if callee in fragments.SIGNATURES:
                fragments.read_call(self.expressions, callee, call)
            case "LetStmt" | "let" | "Bind", _:
                given = syntax.arguments(call, "var value" if callee == "let" else "value type_annotation? * var")
                self.assignments.let(syntax.names(given["var"])[0], given["value"])
            case "store", _:
                given = syntax.arguments(call, "pointer index value predicate?")
                store(given["pointer"], [given["index"]], given["value"], given.get("predicate"))
            case "buffer_store", _:
                given = syntax.arguments(call, "buffer value indices predicate?")
                store(given["buffer"], syntax.elements(given["indices"]), given["value"], given.get("predicate"))
            case "masked_store", ast.Call(args=[buffer, stored, *subscripts, mask], keywords=[]):
                store(buffer, subscripts, stored, mask)
            case None, ast.Call(func=ast.Attribute(attr="vstore", value=buffer)):
                self._vector_store(buffer, call)
            case "where" | "init", _:
                raise InputError(f"{syntax.describe(call)} belongs directly inside a block")
            case _:
                self._evaluate(call)

    def _evaluate(self, node: ast.expr) -> None:
        if not isinstance((value := self.expressions.value(node)).expr, Const):
            accesses.snapshot(self.function, "evaluated", value)

    def _vector_store(self, buffer: ast.expr, call: ast.Call) -> None:
        """A scalar subscript is where the lanes begin."""
        given, expressions = syntax.arguments(call, "begin value predicate?"), self.expressions
        tensor, value = expressions.tensor(buffer), expressions.value(given["value"])
        indices = [expressions.subscript(node) for node in syntax.elements(given["begin"])]
        if indices and indices[-1].lanes == 1:
            indices[-1] = numbers.ramp(indices[-1], 1, max(value.lanes // tensor.lanes, 1))
        memory.store(self.function, tensor, indices, value, expressions.mask(given.get("predicate")))

    def _attribute(self, call: ast.Call) -> None:
        if len(call.args) == 1 and isinstance(call.args[0], ast.Dict):
            attributes.check(syntax.dictionary(call.args[0]), "statement")
            return
        given = syntax.arguments(call, "node attr_key value")
        key, subject = syntax.string(given["attr_key"]), given["node"]
        if key == "reduce_scope" and isinstance(subject, ast.Call) and syntax.callee(subject) == "comm_reducer":
            self.reducer = subject
        else:
            attributes.check([key], "statement")

    def _allreduce(self, call: ast.Call) -> None:
        """The arguments are a count, that many values, a condition, that many destinations, and the threads."""
        given = syntax.arguments(self.reducer, "combiner identity") if self.reducer else {}
        expressions, combiner = self.expressions, given.get("combiner")
        if not isinstance(combiner, ast.Lambda):
            raise InputError("T.tvm_thread_allreduce belongs inside a reduce_scope whose reducer is a lambda")
        identities = [expressions.value(node) for node in syntax.elements(given["identity"])]
        count, names = len(identities), [argument.arg for argument in combiner.args.args]
        if len(call.args) < 2 * count + 2 or len(names) != 2 * count:
            raise InputError("the arguments of T.tvm_thread_allreduce do not match its reducer")

        def combine(operands: list[Value]) -> list[Value]:
            with self.function.scope():
                for name, operand in zip(names, operands, strict=True):
                    self.function.bind(name, operand)
                return [expressions.value(node) for node in syntax.elements(combiner.body)]

        values, condition = (
            [*map(expressions.value, call.args[1 : count + 1])],
            expressions.condition(call.args[count + 1]),
        )
        axes = [node for node in call.args[2 * count + 2 :] if numbers.known(expressions.operand(node)) != 0]
        tags = frozenset(map(self.loops.tag_of, axes))
        results = threads.allreduce(self.function, tags, values, condition, identities, combine)
        for target, result in zip(call.args[count + 2 :], results, strict=False):
            if not isinstance(target, ast.Subscript):
                raise InputError(f"{syntax.describe(target)} is no element of a buffer")
            indices = [expressions.subscript(node) for node in syntax.elements(target.slice)]
            memory.store(self.function, expressions.memory(target.value), indices, result)
