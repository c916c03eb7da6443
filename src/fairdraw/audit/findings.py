"""Gathers what a report shows, while an audit file is replayed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairdraw.audit.verify import Observer
from fairdraw.rules.difference import difference
from fairdraw.rules.edits import hide_moments
from fairdraw.rules.model import Rules
from fairdraw.rules.replay import Logged, Replay

VERSIONS_MAX = 100
EVENTS_MAX = 200  # of each type
SAMPLES_MAX = 400


@dataclass
class Version:
    number: int
    at_ms: int
    rules: Rules
    changes: list[str]
    rolls: int = 0
    blocked: int = 0
    landed: Counter[str] = field(default_factory=Counter)
    paid: Counter[str] = field(default_factory=Counter)


@dataclass
class Sample:
    at_ms: int
    given: dict[str, int]
    stock: dict[str, int | None]


class Findings(Observer):
    """Lists are cut at their bounds; `counts` goes on counting."""

    def __init__(self) -> None:
        self.rules = Rules(id="", name="")  # the latest
        self.versions: list[Version] = []
        self.events: list[Logged] = []
        self.samples: list[Sample] = []
        self.counts: Counter[str] = Counter()  # by type of entry, and "blocked"
        self._version = Version(0, 0, self.rules, [])
        self._stock: dict[str, int | None] = {}
        self._step_ms = 1

    def entry(self, entry: Logged, replay: Replay) -> None:
        self.counts[entry.type] += 1
        if entry.type == "rules" and entry.rules:
            changes = difference(self.rules, entry.rules) if self.versions else []
            self.rules = entry.rules
            # Many versions are kept, and their lists of moments can run to megabytes.
            self._version = Version(entry.version, entry.at, hide_moments(entry.rules), changes)
            self._stock = {prize.id: prize.stock for prize in entry.rules.prizes}
            if len(self.versions) < VERSIONS_MAX:
                self.versions.append(self._version)
        elif entry.type != "grant" and self.counts[entry.type] <= EVENTS_MAX:
            self.events.append(entry)
        if self.versions:
            self._sample(entry.at, replay)

    def draws(self, entries: Sequence[Logged], replay: Replay) -> None:
        compiled, version = replay.compiled, self._version
        assert compiled is not None
        by_moment = {each.prize.id for each in compiled.moments}
        for entry in entries:
            if entry.prize:
                version.paid[entry.prize] += 1
            if entry.blocked:
                version.blocked += 1
                self.counts["blocked"] += 1
            elif entry.prize not in by_moment:
                version.rolls += 1
                if landed := compiled.segments[
                    compiled.wheel.spin(compiled.dice.block, entry.player, entry.n)
                ]:
                    version.landed[landed.id] += 1
        self._sample(entries[0].at, replay)

    def _sample(self, at_ms: int, replay: Replay) -> None:
        """Keeps the first sample, and the last of each step of time. Steps double to stay in bounds."""
        samples = self.samples
        if len(samples) > 1 and samples[-1].at_ms // self._step_ms == at_ms // self._step_ms:
            samples.pop()
        samples.append(Sample(at_ms, {name: each.total for name, each in replay.given.items()}, self._stock))
        while len(samples) > SAMPLES_MAX:
            self._step_ms *= 2
            samples[1:] = {sample.at_ms // self._step_ms: sample for sample in samples[1:]}.values()
