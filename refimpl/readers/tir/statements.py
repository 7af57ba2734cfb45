"""Statements of TIR text."""

from __future__ import annotations

import re

from refimpl.errors import InputError
from refimpl.ir import AssertKind, Const, build
from refimpl.readers.builder import accesses
from refimpl.readers.tir.expressions import Expressions
from refimpl.readers.tvm import attributes, loops, memory, numbers, threads
from refimpl.readers.tvm.loops import Range

_REFUSED = {"while", "realize", "producer_realize", "block", "constant", "prefetch"}
_PREFIXES = ("let", "allocate", "attr", "assert")  # they govern what follows them


class Statements:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions, self.tokens, self.function = expressions, expressions.tokens, expressions.function
        self.loop_types: dict[str, str] = {}
        self.storage_scopes: dict[str, str] = {}
        self.thread_tags: dict[str, str] = {}

    def braces(self) -> None:
        self.tokens.expect("{")
        while not self.tokens.accept("}"):
            self._statement()

    def _statement(self) -> None:
        tokens, (kind, text, line) = self.tokens, self.tokens.peek()
        if kind == "end":
            raise tokens.expected("'}'")
        if text in _REFUSED and tokens.peek(1).text != "[":
            raise tokens.error(f"a '{text}' statement is not supported in TIR text")
        with self.function.at(line):
            if text == "{":
                self.braces()
            elif tokens.accept("for"):
                self._loop()
            elif tokens.accept("if"):
                self.function.branch(self.expressions.condition(), self.braces, self._otherwise)
            elif tokens.accept("let"):
                self._let()
            elif tokens.accept("allocate", "("):
                self._allocation()
            elif tokens.at("attr", "["):
                self._attribute()
            elif tokens.accept("assert", "("):
                self._assert()
            elif tokens.accept("@tir.tvm_storage_sync"):
                threads.barrier(self.function, "".join(tokens.listed("(", tokens.skip_item, ")")[:1]).strip('"'))
            elif kind == "name" and tokens.peek(1).text != "(":
                self._store()
            elif not tokens.accept(";"):
                self._evaluate()

    def _store(self) -> None:
        tokens, expressions = self.tokens, self.expressions
        name = expressions.name()
        if not tokens.at("["):
            raise InputError(f"expected a statement, not '{name}'")
        target, indices = expressions.memory(name), tokens.listed("[", expressions.value, "]")
        tokens.expect("=")
        memory.store(self.function, target, indices, expressions.expression(), expressions.predicate())

    def _evaluate(self) -> None:
        is_call, value = self.tokens.peek().kind == "name", self.expressions.value()
        if is_call:
            accesses.snapshot(self.function, "evaluated", value)
        elif value.expr != Const(0, value.dtype):
            raise InputError("expected a statement, not a value")

    def _otherwise(self) -> None:
        if self.tokens.accept("else"):
            self._statement() if self.tokens.at("if") else self.braces()

    def _let(self) -> None:
        name, dtype = self.tokens.binder()
        self.tokens.expect("=")
        if dtype == "handle":
            self.function.bind(name, self.expressions.memory(self.expressions.name()))
            return
        value = self.expressions.value()
        self.function.define(name, numbers.cast(value, numbers.parse_type(dtype).dtype) if dtype else value)

    def _assert(self) -> None:
        condition = self.expressions.condition()
        self.tokens.expect(",")
        self.function.require(condition, self.tokens.skip_item().strip('"'), AssertKind.WRITTEN)
        self.tokens.expect(")")

    def _loop(self) -> None:
        tokens = self.tokens
        tokens.expect("(")
        name, dtype = tokens.binder()
        tokens.expect(",")
        start = numbers.integer(self.expressions.expression(), "a bound")
        tokens.expect(",")
        stop = numbers.integer(self.expressions.expression(), "a bound")  # TVM prints min + extent
        tokens.expect(")")
        kind = tokens.next().text.strip('"') if tokens.peek().kind == "string" else "serial"
        if kind == "thread_binding":
            raise InputError("a thread_binding loop is not supported, as TIR text does not say which thread it means")
        if kind not in loops.KINDS:
            raise InputError(f"the loop annotation '{kind}' is not known")
        self.loop_types[name] = dtype or self.loop_types.get(name, "int32")
        span = Range(start, stop, numbers.parse_type(self.loop_types[name]).dtype)
        with self.function.block():
            loops.loop(self.function, name, span, loops.KINDS[kind])
            self.braces()

    def _allocation(self) -> None:
        tokens, function = self.tokens, self.function
        written = tokens.peek(4).text if tokens.peek(2).text == "Pointer" and tokens.peek(5).text != ")" else ""
        pointer = tokens.binder()[0]
        tokens.expect(",")
        element, scope = numbers.parse_type(tokens.type()), self.storage_scopes.get(pointer, written)
        tokens.expect(",")
        shape = tokens.listed("[", self.expressions.extent, "]")
        tokens.expect(")")
        if tokens.accept(",", "storage_scope", "=") and tokens.peek().kind == "name":
            scope = tokens.next().text
        if tokens.accept(",", "annotations", "="):
            attributes.check([key.text for key, _ in tokens.dictionary()], "buffer")
            tokens.accept(")")  # the printer closes a bracket that it never opened
        if tokens.continues_line("if") and tokens.accept("if") and self.expressions.condition() != build.TRUE:
            raise InputError("a conditional allocation is not supported")
        storage = memory.allocation(function, pointer, element, shape, memory.parse_scope(scope))
        if not tokens.at("{"):
            function.bind(pointer, storage)
            return
        with function.block():
            function.bind(pointer, storage)
            self.braces()

    def _attribute(self) -> None:
        """`attr [subject] "key" = value`, then `;` and one statement, or braces."""
        tokens = self.tokens
        subject = tokens.peek(4 if tokens.at("attr", "[", "IterVar", "(") else 2).text
        tokens.next()
        tokens.skip_group()
        tag = tokens.peek(-3).text.strip('"') if tokens.peek(-3).kind == "string" else ""  # the last of an IterVar
        key = tokens.next("string").text.strip('"')
        tokens.expect("=")
        if key in ("thread_extent", "virtual_thread"):
            tag = self.thread_tags.setdefault(subject, tag or re.sub(r"_\d+$", "", subject))
            extent = numbers.integer(self.expressions.expression(), "an extent")
            with self.function.block():
                # Virtual threads were told apart by their variables then, not by their tags.
                loops.launch(self.function, subject, extent, f"vthread.{subject}" if tag == "vthread" else tag)
                self._governed()
        elif key == "storage_scope":
            self.storage_scopes[subject] = tokens.next("string").text.strip('"')
        else:
            attributes.check([key], "statement")
            tokens.next() if tokens.peek().kind == "string" else self.expressions.expression()

    def _governed(self) -> None:
        """One statement, counting a definition and what it governs as one."""
        while True:
            while self.tokens.accept(";"):
                pass
            is_prefix = self.tokens.peek().text in _PREFIXES
            is_launch = self._at_launch()
            self._statement()
            if is_launch or not is_prefix or self.tokens.peek(-1).text == "}":
                return

    def _at_launch(self) -> bool:
        if not self.tokens.at("attr", "["):
            return False
        with self.tokens.revisit(self.tokens.place + 1):
            self.tokens.skip_group()
            return self.tokens.peek().text in ('"thread_extent"', '"virtual_thread"')
