"""Making every pragma visible. clang's interface shows none, and with OpenMP on it hides the loop under one.

So each becomes a macro call. In a first parse the calls report their text. Where one bears on a statement, a second
parse expands it to `if (__nestproof_directive(N, clauses...)) ; else`, which ties it to that statement in the tree
and has clang resolve the names in its clauses.
"""

from __future__ import annotations

import re

from refimpl.immutable import immutable
from refimpl.readers.c.front.libclang import Spot

DIRECTIVE, REPORT = "__nestproof_directive", "nestproof pragma "
_CALL = "__nestproof_pragma"

REPORTING = f"""
#define __nestproof_quoted(...) #__VA_ARGS__
#define __nestproof_report(k, text) _Pragma(__nestproof_quoted(message("{REPORT}" #k " " text)))
#define __nestproof_numbered(k, text) __nestproof_report(k, text)
#define {_CALL}(text) __nestproof_numbered(__COUNTER__, text)
"""
_EXPANDING = f"""
int {DIRECTIVE}(int, ...);
#define __nestproof_joined(k) {_CALL}_##k
#define __nestproof_numbered(k) __nestproof_joined(k)
#define {_CALL}(text) __nestproof_numbered(__COUNTER__)
"""

_COMMENT, _STRING = r"/\*(?s:.*?)\*/|//(?:\\\n|.)*", r'"(?:\\[\s\S]|[^"\\\n])*"'
_SPACE = r"(?:[ \t\f\v]|\\\n|/\*(?:[^*]|\*(?!/))*+\*/)*+"
_PRAGMA = re.compile(
    rf"^{_SPACE}(?:#|%:){_SPACE}pragma\b(?P<text>(?:{_COMMENT}|{_STRING}|\\\n|.)*)|(?P<operator>\b_Pragma\b)"
    rf"|{_COMMENT}|{_STRING}|'(?:\\.|[^'\\\n])*'",
    re.MULTILINE,
)
_FOR_THE_PREPROCESSOR = re.compile(r"(once|push_macro|pop_macro)\b")
_FOR_THE_PARSER = re.compile(r"pack\b")

# Options of an optimiser that keep what a program computes.
_SAFE_OPTION = r'"?(-?O[0-3sz]|-?f?(no-)?(unroll-loops|unroll-all-loops|inline(-functions)?|tree-vectorize))"?'
_SAFE_HINT = (
    r"(unroll|unroll_count|unroll_and_jam|distribute|pipeline|pipeline_initiation_interval)\s*\([^()]*\)"
    r"|(vectorize|interleave|vectorize_predicate)\s*\(\s*disable\s*\)|(vectorize_width|interleave_count)\s*\(\s*1\s*\)"
)
_HARMLESS = re.compile(
    r"(scop|endscop|vector|novector|unroll|nounroll|unroll_and_jam|nounroll_and_jam|loop_count|prefetch|noprefetch"
    r"|region|endregion|mark|message|warning|comment|ident|intrinsic|GCC (unroll|novector|diagnostic|system_header"
    r"|visibility|push_options|pop_options|target|poison|warning)|clang (diagnostic|system_header|attribute pop)"
    r"|clang attribute push ?\( ?__attribute__ ?\(\( ?target|STDC (FP_CONTRACT|FENV_ACCESS) OFF"
    r"|omp (declare simd|unroll))\b.*|clang fp contract ?\( ?off ?\)"
    rf"|GCC optimize[\s(]*({_SAFE_OPTION}[\s,]*)+\)?|clang loop ?(({_SAFE_HINT})\s*)+|"
)
_OPENMP = re.compile(r"omp ((?:parallel\b ?)?(?:for\b ?)?(?:simd\b)?(?<!omp )|barrier\b|critical\b|atomic\b)(.*)")
_CLAUSE = re.compile(r"[\s,]*(\w+)\s*(?:\(((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*)\))?\s*")
_AFTER_COLON = {"aligned": 16, "linear": 1}  # with the defaults
_WITH_ARGUMENTS = ("private", "firstprivate", "lastprivate", "reduction", "collapse", "num_threads", "if")


@immutable
class Pragma:
    """`words` is empty unless it bears on a statement. A clause is its name, its modifier and its arguments."""

    text: str
    spot: Spot
    words: tuple[str, ...] = ()
    clauses: tuple[tuple[str, str, str], ...] = ()

    @property
    def is_known(self) -> bool:
        return bool(self.words or _HARMLESS.fullmatch(self.text) or _FOR_THE_PARSER.match(self.text))

    def expansion(self, number: int) -> str:
        if _FOR_THE_PARSER.match(self.text):
            return f"_Pragma({_quoted(self.text)})"
        if not self.words:
            return ""
        calls = "".join(f", {DIRECTIVE}(0{arguments and ', ' + arguments})" for _, _, arguments in self.clauses)
        return f"if ({DIRECTIVE}({number}{calls})) ; else" + (";" if self.words[-1] == "barrier" else "")


def exposed(source: str) -> str:
    """The source with each pragma as a macro call. Every line keeps its number."""

    def replace(match: re.Match[str]) -> str:
        if match["text"] is None:
            return _CALL if match["operator"] else match[0]
        text = re.sub(rf"({_STRING})|{_COMMENT}", lambda part: part[1] or " ", match["text"].replace("\\\n", ""))
        if _FOR_THE_PREPROCESSOR.match(text.strip()):
            return match[0]
        return f"{_CALL}({_quoted(text)})" + "\n" * match[0].count("\n")

    return _PRAGMA.sub(replace, source) if "ragma" in source else source


def expanding(pragmas: dict[int, Pragma]) -> str:
    """The definitions for the second parse."""
    return _EXPANDING + "".join(f"#define {_CALL}_{k} {pragma.expansion(k)}\n" for k, pragma in pragmas.items())


def understand(text: str, spot: Spot) -> Pragma:
    text = " ".join(text.split())
    if _HARMLESS.fullmatch(text):
        return Pragma(text, spot)
    if text in ("ivdep", "GCC ivdep") or re.fullmatch(r"clang loop .*\bassume_safety\b.*", text):
        return Pragma(text, spot, ("ivdep", "vectorize") if text.startswith("clang") else ("ivdep",))
    if text.startswith("clang loop "):
        return Pragma(text, spot, ("vectorize",))
    if not (found := _OPENMP.fullmatch(text)):
        return Pragma(text, spot)
    words, rest, clauses = ("omp", *found[1].split()), found[2].strip(), []
    if words[-1] == "critical" and rest.startswith("("):  # its name, as a clause
        rest = f"critical{rest}"
    while rest:
        if not (clause := _CLAUSE.match(rest)):
            return Pragma(text, spot)
        clauses.append(_clause(clause[1], (clause[2] or "").strip()))
        rest = rest[clause.end() :]
    return Pragma(text, spot, words, tuple(clauses))


def _clause(name: str, content: str) -> tuple[str, str, str]:
    if name in _AFTER_COLON:  # which goes first here
        names, _, amount = content.partition(":")
        return name, "", f"{amount.strip() or _AFTER_COLON[name]}, {names}"
    if name not in _WITH_ARGUMENTS or ("[" in content and name == "reduction"):
        return name, content, ""
    found = re.fullmatch(r"([\w\s,]+|[-+*&|^]+)\s*:(.*)", content)
    return (name, found[1].strip(), found[2]) if found else (name, "", content)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
