"""A cursor over the tokens of a text, for readers that parse by recursive descent."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from refimpl.errors import InputError, Position, exceeded
from refimpl.limits import MAX_DEPTH, MAX_NODES

Item = TypeVar("Item")

_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class TokenStream:
    """A token's kind is the group of `pattern` that matched. Those of the kind `space` are left out."""

    def __init__(self, text: str, file: str, pattern: re.Pattern[str]) -> None:
        self.file, self.place = file, 0
        self.tokens: list[Token] = []
        line, brackets = 1, 0
        for match in pattern.finditer(text):
            if match.lastgroup == "space":
                line += match[0].count("\n")
            elif len(self.tokens) >= MAX_NODES:
                raise exceeded("the number of words and signs", MAX_NODES, Position(file, line))
            elif (brackets := brackets + _BRACKETS.get(match[0], 0)) > MAX_DEPTH:
                raise exceeded("the nesting of brackets", MAX_DEPTH, Position(file, line))
            else:
                self.tokens.append(Token(match.lastgroup or "", match[0], line))
        self.tokens.append(Token("end", "", self.tokens[-1].line if self.tokens else 1))

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.place + ahead, len(self.tokens) - 1)]

    def at(self, *texts: str) -> bool:
        return all(self.peek(ahead).text == text for ahead, text in enumerate(texts))

    def continues_line(self, text: str) -> bool:
        return self.at(text) and self.peek().line == self.peek(-1).line

    def next(self, kind: str | None = None) -> Token:
        token = self.peek()
        if token.kind == "end" or kind not in (None, token.kind):
            raise self.expected(f"a {kind}" if kind else "more")
        self.place += 1
        return token

    def accept(self, *texts: str) -> bool:
        found = self.at(*texts)
        self.place += len(texts) if found else 0
        return found

    def expect(self, *texts: str) -> None:
        for text in texts:
            if not self.accept(text):
                raise self.expected(f"'{text}'")

    def listed(self, opener: str, item: Callable[[], Item], closer: str) -> list[Item]:
        self.expect(opener)
        items = []
        while not self.accept(closer):
            items.append(item())
            if not (self.accept(",") or self.at(closer)):
                raise self.expected(f"',' or '{closer}'")
        return items

    @contextmanager
    def revisit(self, place: int) -> Iterator[None]:
        outer, self.place = self.place, place
        try:
            yield
        finally:
            self.place = outer

    def error(self, cause: str) -> InputError:
        return InputError(cause, Position(self.file, self.peek().line))

    def expected(self, what: str) -> InputError:
        token = self.peek()
        return self.error(
            f"expected {what}, " + ("but the file ends" if token.kind == "end" else f"not '{token.text[:40]}'")
        )
