"""C identifiers for names that may hold anything."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from refimpl.errors import InputError
from refimpl.ir.operators import LIBRARY_FUNCTIONS

IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")

# The keywords of C and, for the header's sake, of C++; then the macros and types that compilers and headers predefine.
_RESERVED = re.compile(
    r"""auto|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|long
    |register|restrict|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while
    |asm|typeof(_unqual)?|align(as|of)|bool|true|false|nullptr|const(expr|eval|init|_cast)|static_assert|thread_local
    |(and|or|xor|not)(_eq)?|bit(and|or)|catch|class|compl|concept|co_(await|return|yield)|decltype|delete|explicit
    |(dynamic|reinterpret|static)_cast|export|friend|mutable|namespace|new|noexcept|operator|private|protected|public
    |requires|template|this|throw|try|typeid|typename|using|virtual
    |main|linux|unix|i386|NULL|TOML|offsetof|assert|errno|complex|(u?int\w*|size|ptrdiff|w?char\d*|max_align)_t
    |(U?INT|SIZE_|PTRDIFF_|WCHAR_|WINT_|SIG_ATOMIC_)\w*(MIN|MAX|WIDTH|_C)""",
    re.VERBOSE,
)
_RESERVED_PREFIX = re.compile(r"\d|_|np_|NP_|Q6|HVX_|HEXAGON_")

# A function of one of these names would replace the library's, or clash with the compiler's idea of it.
_MATHS = "|".join(op.label for op in LIBRARY_FUNCTIONS)
_LIBRARY = re.compile(
    rf"""({_MATHS}|floor|ceil|trunc|l?l?(rint|round)|nearbyint|sqrt|fma|fabs|fmin|fmax|fdim|a(sin|cos|tan)h|erfc|exp10
    |[lt]?gamma|[jy][01n]|logb|ldexp|frexp|modf|scalbn?|remainder|copysign|sincos|nan|conj|c(abs|arg|exp|log|pow))[fl]?
    |(m|c|re|aligned_)alloc|alloca|free|mem(cpy|set|move|cmp|chr)|b(zero|copy|cmp)|l?l?abs|l?l?div|r?index|abort|exit
    |str(n?(cpy|cat|cmp|len|dup)|r?chr|str)|v?[fs]?n?(printf|scanf)|f?put[sc]|putchar|is(nan|inf|finite|digit|alpha)
    |read|write|open|close|dup2?|fork|mmap|mprotect|prctl|signal|sigaction|sysconf|select|time|rand|ffs
    |NAN|INFINITY|HUGE_VAL[FL]?|EOF|FILE|BUFSIZ|I|std(in|out|err)""",
    re.VERBOSE,
)

# What the standard headers and POSIX's may have defined before ours is included.
MAY_BE_MACRO = re.compile(
    r"I|[A-Z]\w+|std(in|out|err)|math_errhandling|imaginary|noreturn|(sa|si|sigev|st|d|h|s6|ifa|ifc|ifr|sched)_\w+"
)


def identifier(hint: str) -> str:
    name = re.sub(r"[\W_]+", "_", hint, flags=re.ASCII).strip("_") or "unnamed"
    if _RESERVED_PREFIX.match(name):
        return f"v_{name}"
    return f"{name}_" if _RESERVED.fullmatch(name) else name


def function_name(requested: str | None, hint: str) -> str:
    """The name the user asked for, which must be usable as it is, or else one made from the hint."""
    if requested is None:
        name = identifier(hint)
        return f"{name.rstrip('_')}_kernel" if name.endswith("_") or _LIBRARY.fullmatch(name) else name
    if not re.fullmatch(r"[A-Za-z_]\w*", requested, flags=re.ASCII):
        raise InputError(f"'{requested}' cannot name a C function: use letters, digits and underscores")
    if _RESERVED.fullmatch(requested) or _RESERVED_PREFIX.match(requested) or _LIBRARY.fullmatch(requested):
        raise InputError(f"'{requested}' cannot name a C function: C, its library or the emitted code reserves it")
    return requested


def comment_text(text: str) -> str:
    """One line of ASCII that can neither end a comment, open one, nor splice lines."""
    plain = re.sub(r"[^ -~]|\\", " ", text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", plain)


class Names:
    """Hands out identifiers that shadow nothing in scope."""

    def __init__(self, *taken: str) -> None:
        self._live: dict[str, str] = dict.fromkeys(taken, "")
        self._namesakes: Counter[str] = Counter()

    def fresh(self, hint: str) -> str:
        name = stem = identifier(hint)
        count = max(self._namesakes[stem], 1)
        while name in self._live:
            count += 1
            name = identifier(f"{stem}_{count}")
        return self.keep(name, stem)

    def keep(self, name: str, stem: str = "") -> str:
        """Takes a name that is free, such as one from a scope that has just ended."""
        self._live[name] = stem
        self._namesakes[stem] += 1
        return name

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = len(self._live)
        try:
            yield
        finally:
            while len(self._live) > outer:
                self._namesakes[self._live.popitem()[1]] -= 1
