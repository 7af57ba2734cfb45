"""What a gate is asked to prove, and which verdicts let it through."""

from __future__ import annotations

from dataclasses import dataclass, field

from refimpl.ir import Program
from refimpl.readers import CompilerOptions
from verify.options import Options
from verify.result import Verdict


def is_accepted(verdict: Verdict, allow_reassociation: bool) -> bool:
    """A verdict is `algebraic` only where that was allowed, which allows reassociation too."""
    return verdict is Verdict.EQUIVALENT or (
        verdict in (Verdict.REASSOCIATED, Verdict.ALGEBRAIC) and allow_reassociation
    )


@dataclass(frozen=True)
class Claim:
    """That `after` computes what `before` does or, without `after`, that `before` is safe.

    `file` is the spec or manifest that makes the claim, and `sources` spells each side as a PROGRAM. `run` asks for the
    stages that execute the kernel too.
    """

    file: str
    name: str
    sources: tuple[str, ...]
    before: Program
    after: Program | None = None
    options: Options = field(default_factory=Options)
    allow_reassociation: bool = False
    expect: Verdict | None = None
    run: bool = True
    compiler: CompilerOptions = field(default_factory=CompilerOptions)
    family: str | None = None  # of a manifest's pair that stands for several
    line: int = 0  # of its pair or variant in the manifest

    def accepts(self, verdict: Verdict) -> bool:
        """An expected refutation must come. An expected `unknown` or `reassociated` may turn into a proof."""
        if self.expect in (Verdict.DIFFERENT, Verdict.UNSAFE):
            return verdict is self.expect
        return verdict is self.expect or is_accepted(verdict, self.allow_reassociation or self.options.algebra)


@dataclass(frozen=True)
class Unreadable:
    """Stands where a file or a manifest's entry could not be turned into claims."""

    file: str
    name: str
    error: Exception  # Anything but an InputError or a TimeoutError is a bug in nestproof.
    family: str | None = None
