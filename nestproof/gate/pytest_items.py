"""A spec's kernels and a manifest's pairs as pytest items."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pytest

from nestproof.gate.pipeline import Settings, perform
from nestproof.gate.runner import finish, job_for, unreadable_item
from nestproof.oracle.cache import ProofCache
from nestproof.oracle.claims import Claim, Unreadable
from nestproof.oracle.discovery import read_claims
from nestproof.reports.gate import item_text
from nestproof.reports.github import harmless
from refimpl.recursion import recurses_deeply


def _cache(config: pytest.Config) -> ProofCache | None:
    """In pytest's own cache, so that --cache-clear and -p no:cacheprovider apply to it."""
    return ProofCache(config.cache.mkdir("nestproof")) if hasattr(config, "cache") else None


class ClaimsFile(pytest.File):
    @recurses_deeply
    def collect(self) -> list[pytest.Item]:
        entries = read_claims(os.path.relpath(self.path), cache=_cache(self.config))
        return [ClaimItem.from_parent(self, name=harmless(each.name or self.path.name), entry=each) for each in entries]


class ClaimItem(pytest.Item):
    def __init__(self, *, entry: Claim | Unreadable, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.entry = entry

    @recurses_deeply
    def runtest(self) -> None:
        if isinstance(self.entry, Unreadable):
            item = unreadable_item(self.entry)
        else:
            cache = _cache(self.config)
            job = job_for(self.entry, Settings(strict=self.config.getoption("nestproof_strict")), cache)
            item = finish(job, perform(job), cache)
        if not item.state.passes:
            pytest.fail(harmless(item_text(item)), pytrace=False)
        self.add_report_section("call", "nestproof", harmless(item_text(item)))
        self.user_properties += [(f"nestproof {s.state}", s.name) for s in item.stages if s.state != "passed"]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
