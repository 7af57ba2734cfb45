"""Finding compilers and qemu, and running the compilers."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hexagon_backend.hvx.model import SAFE_SPILLS
from refimpl.errors import InputError, shortage

RUNTIME = Path(__file__).parent / "runtime"
_COMPILE_SECONDS = 600
_COMMON_FLAGS = ("-O2", "-ffp-contract=off", "-Wall", "-Wextra", "-Werror=implicit-function-declaration")
# That pass merges unaligned loads into aligned ones, which can reach a block past the buffer.
UNMERGED_LOADS = ("-mllvm", "-hexagon-vector-combine=false")
# As lld and gold, GNU ld, and Apple's linker say it.
_UNDEFINED = re.compile(r"""(?:undefined symbol: |undefined reference to \W|^ +"_(?=\w+", referenced))(\w+)""", re.M)
_SHORTAGE = re.compile(
    "No space left on device|Disk quota exceeded|File too large|File size limit exceeded|out of memory"
    "|memory exhausted|Cannot allocate memory|failed to map segment|Resource temporarily unavailable|std::bad_alloc"
)


class MissingToolchain(Exception):
    pass


class CompileError(Exception):
    pass


class UndefinedSymbols(CompileError):
    def __init__(self, *names: str) -> None:
        super().__init__(*names)
        self.names = names

    def __str__(self) -> str:
        used = ", ".join(f"'{name}'" for name in self.names)
        return f"the C uses {used}, which neither its files nor the runner's runtime define"


def _bare(architecture: str, headers: Path) -> list[str]:
    target = ["--target=hexagon-unknown-linux-musl", f"-m{architecture}", "-mhvx", "-mhvx-length=128b"]
    target += ["-mhvx-ieee-fp"] if architecture != "v66" else []
    return [*target, *SAFE_SPILLS, "-G0", "-ffreestanding", "-fno-pic", "-nostdlibinc", f"-I{headers}"]


@dataclass(frozen=True)
class Hexagon:
    clang: str
    linker: str
    qemu: str

    def compile(self, arguments: Sequence[str | Path], architecture: str = "v66") -> str:
        """Returns the compiler's warnings. Those after v66 are for IEEE floats, which qemu must never be given."""
        return run_compiler([self.clang, *_bare(architecture, RUNTIME / "include"), *_COMMON_FLAGS, *arguments])

    def standalone(self, arguments: Sequence[str], runtime: Path, executable: str) -> list[str]:
        """One command that builds a user's C with a copy of the runtime, whose headers are beside it."""
        compiling = [*_bare("v68", runtime.parent), "-O2", "-ffp-contract=off", "-fno-strict-aliasing", *UNMERGED_LOADS]
        linking = ["-nostdlib", "-static", "-fuse-ld=lld", "-o", executable]
        return [self.clang, *compiling, *arguments, os.path.join(".", runtime), *linking]

    def link(self, objects: Sequence[Path], executable: Path) -> None:
        run_compiler([self.linker, "-static", "--gc-sections", "-m", "hexagonelf", *objects, "-o", executable])

    def command(self, executable: Path) -> list[str]:
        return [self.qemu, "-cpu", "v67", str(executable)]


@dataclass(frozen=True)
class Host:
    compiler: str

    def compile(self, arguments: Sequence[str | Path]) -> str:
        return run_compiler([self.compiler, *_COMMON_FLAGS, *arguments])


def raise_if_short(tool: str | Path, log: str) -> None:
    """A tool that fails for want of memory or disk space says nothing of the kernel."""
    if lack := _SHORTAGE.search(log):
        raise InputError(f"the machine has run short: {Path(tool).name} says '{lack[0]}'")


def run_compiler(command: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMPILE_SECONDS,
            env={**os.environ, "LC_ALL": "C"},  # the messages are read below
        )
    except subprocess.TimeoutExpired:
        raise CompileError(f"{command[0]} did not finish in {_COMPILE_SECONDS} s") from None
    except OSError as error:
        raise shortage(error) or MissingToolchain(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode == -signal.SIGXFSZ:
        raise InputError(f"the machine has run short: {Path(command[0]).name} met the limit on a file's size")
    if done.returncode:
        raise_if_short(command[0], done.stderr)
        if undefined := _UNDEFINED.findall(done.stderr):
            raise UndefinedSymbols(*dict.fromkeys(undefined))
        lines = done.stderr.strip().splitlines() or [f"{command[0]} exited with status {done.returncode}"]
        first = next((number for number, line in enumerate(lines) if re.search("error|undefined", line)), 0)
        raise CompileError("\n".join(lines[first : first + 8]))
    return done.stderr


def versions(name: str) -> Iterator[str]:
    """The programs on the path called `name-N`, newest first, and then `name` itself."""
    folders = [Path(folder) for folder in os.get_exec_path() if folder]
    suffixes = {path.name.removeprefix(f"{name}-") for folder in folders for path in folder.glob(f"{name}-[0-9]*")}
    numbers = sorted(filter(str.isdigit, suffixes), key=int, reverse=True)
    return filter(None, map(shutil.which, [*(f"{name}-{number}" for number in numbers), name]))


def _configured(setting: str) -> list[str]:
    value = os.environ.get(setting)
    if value and not shutil.which(value):
        raise MissingToolchain(f"{setting} names '{value}', which is not a program")
    return [value] if value else []


@cache
def _targets_hexagon(clang: str) -> bool:
    try:
        return "hexagon" in subprocess.run([clang, "-print-targets"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False


def find_hexagon() -> Hexagon:
    tools = {
        "a clang that targets Hexagon": filter(_targets_hexagon, _configured("NESTPROOF_CLANG") or versions("clang")),
        "ld.lld": _configured("NESTPROOF_LLD") or versions("ld.lld"),
        "qemu-hexagon": _configured("NESTPROOF_QEMU") or [*versions("qemu-hexagon"), *versions("qemu-hexagon-static")],
    }
    found = {tool: next(iter(candidates), "") for tool, candidates in tools.items()}
    if missing := [tool for tool, path in found.items() if not path]:
        raise MissingToolchain(f"not found: {', '.join(missing)}")
    return Hexagon(*found.values())


def find_host() -> Host:
    candidates = _configured("NESTPROOF_CC") or (path for name in ("cc", "gcc", "clang") for path in versions(name))
    if compiler := next(iter(candidates), None):
        return Host(compiler)
    raise MissingToolchain("not found: a host C compiler")
