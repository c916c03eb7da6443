"""Follows a campaign's log, entry by entry, and decides every draw again."""

from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from zoneinfo import available_timezones

import msgspec
from msgspec import Struct

from fairdraw.rules import replay_drawings
from fairdraw.rules.chain import RECEIPT_DIGITS, link
from fairdraw.rules.chances import Earned, Player, usable
from fairdraw.rules.decide import CompiledRules, DrawInput, Drawn, DrawState, decide
from fairdraw.rules.entries import Logged, Mismatch
from fairdraw.rules.formats import format_numbered
from fairdraw.rules.formats.faults import Invalid, Unknown
from fairdraw.rules.formats.v1 import OPEN_GRANTS_MAX, SCHEDULE_MS_MAX
from fairdraw.rules.model import Rules
from fairdraw.rules.schedules import Plan, plans_for, span_of
from fairdraw.rules.state import Campaign, Status, Tally


class _Envelope(Struct, frozen=True, gc=False):
    """What an entry of any format begins with."""

    seq: int
    at: int
    format: int = 0  # in the first entry


_YEAR_9500_MS = 237_600_000_000_000

_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_decode_entry = msgspec.json.Decoder(Logged).decode
_zone_names = cache(available_timezones)

_STATUS_AFTER: dict[str, Status] = {"pause": "paused", "resume": "open", "close": "closed"}


class Replay:
    """A campaign as its log gives it so far. Each method raises Mismatch for an entry that cannot follow."""

    def __init__(self, campaign_id: str, seed: bytes) -> None:
        self._seed = seed
        self.campaign = Campaign(0, campaign_id)
        self.format = 0  # until the first entry names it
        self.rules: Rules | None = None
        self.plans: dict[str, Plan] = {}
        self._compiled: CompiledRules | None = None
        self.dry_sets: set[str] = set()
        self.given: dict[str, Tally] = {}
        self.grants: dict[str, list[Earned]] = {}  # those not yet spent, by alias
        self.last_revoked: Earned | None = None  # what the latest `revoke_grant` removed
        self.drawings = replay_drawings.DrawingsReplay(sha256(seed).hexdigest())
        self._prize_marks: dict[str, int] = {}
        self._wins = bytearray()  # by seq, the mark of a prize that was won there and not revoked

    @property
    def compiled(self) -> CompiledRules | None:
        """The rules in force. They are built on first use, so a version with no draws costs little."""
        if self._compiled is None and self.rules is not None:
            self._compiled = CompiledRules(self.rules, self._seed, self.plans)
        return self._compiled

    def read(self, body: str, receipt: str) -> Logged:
        """Chain the next entry, check it by the campaign's format, and decode it."""
        seq = self.campaign.log_length + 1
        try:
            envelope = _decode_envelope(body)
        except (ValueError, RecursionError):
            raise Mismatch(seq, "was changed: it cannot be read as an entry") from None
        # The hash comes first, so that a damaged key is not taken for one of a newer format.
        self.chain(envelope, body, receipt)
        if seq == 1:
            self.format = envelope.format
        if self.format < 1:
            raise Mismatch(seq, "does not open a campaign: it names no format")
        try:
            format_numbered(self.format).check_entry(body)
        except Unknown as unknown:
            raise Mismatch(seq, f"has {unknown}, so it needs a newer verifier; upgrade fairdraw") from None
        except Invalid as invalid:
            if invalid.path:
                raise Mismatch(seq, f"is not valid at {invalid.path}") from None
            raise Mismatch(seq, "is not an entry as fairdraw writes it") from None
        return _decode_entry(body)

    def chain(self, entry: Logged | _Envelope, body: str, receipt: str) -> None:
        """Check an entry's place and hash. This may run ahead of `apply` and `redraw`."""
        campaign = self.campaign
        seq = campaign.log_length + 1
        if entry.seq != seq:
            raise Mismatch(seq, f"is missing or out of order: entry {entry.seq} stands in its place")
        head = link(campaign.log_head, body)
        if head[:RECEIPT_DIGITS] != receipt:
            raise Mismatch(seq, "was changed: it does not match its receipt")
        if not campaign.log_ms <= entry.at < _YEAR_9500_MS:
            raise Mismatch(seq, "is dated before the entry ahead of it, or at no real time")
        campaign.log_length = seq
        campaign.log_head = head
        campaign.log_ms = entry.at

    def apply(self, entry: Logged) -> None:
        """Take in an entry that is not a draw."""
        campaign = self.campaign
        if campaign.status == "closed":
            raise Mismatch(entry.seq, "follows the closing of the campaign")
        self.drawings.check_turn(entry)
        if entry.seq == 1:
            if (entry.type, entry.campaign) != ("create", campaign.id):
                raise Mismatch(1, "does not open this campaign")
            if entry.commitment != sha256(self._seed).hexdigest():
                raise Mismatch(1, "commits to another seed")
        elif entry.type == "rules" and entry.rules and entry.version == campaign.version + 1:
            self._change_rules(entry, entry.rules)
        elif entry.type == "grant":
            self._grant(entry)
        elif entry.type == "revoke_grant":
            self._revoke_grant(entry)
        elif entry.type == "revoke_win":
            if not self.drawings.revoke(entry):
                self._revoke_win(entry)
        elif entry.type in replay_drawings.TYPES:
            self.drawings.apply(entry, self.given)
        elif entry.type in _STATUS_AFTER:
            if entry.type == "close":
                self.drawings.check_close(entry)
            campaign.status = _STATUS_AFTER[entry.type]
        elif entry.type == "shortage":
            self.dry_sets.add(entry.code_set)
        elif entry.type == "resupply":
            self.dry_sets.discard(entry.code_set)
        else:
            raise Mismatch(entry.seq, "is out of place")

    def _change_rules(self, entry: Logged, rules: Rules) -> None:
        if rules.id != self.campaign.id:
            raise Mismatch(entry.seq, "holds the rules of another campaign")
        if self.rules and rules.rehearsal != self.rules.rehearsal:
            raise Mismatch(entry.seq, "changes whether the campaign is a rehearsal")
        if rules.timezone not in _zone_names():
            raise Mismatch(
                entry.seq, f"has the time zone {rules.timezone}, which is not known here; upgrade tzdata"
            )
        if not self.given.keys() <= {prize.id for prize in rules.prizes}:
            raise Mismatch(entry.seq, "drops a prize that was won")
        plans = plans_for(self.rules, self.plans, rules, self.given, entry.at)
        for prize in rules.prizes:
            if prize.pace or prize.moments == "random":
                first_ms, end_ms = span_of(rules, plans[prize.id])
                if end_ms - first_ms > SCHEDULE_MS_MAX:
                    raise Mismatch(entry.seq, f"spreads {prize.id} over more than three years")
        self.drawings.change_rules(entry, rules, self.campaign.draws)
        self.campaign.version = entry.version
        self.rules = rules
        self.plans = plans
        self._compiled = None

    def _grant(self, entry: Logged) -> None:
        granted = Earned(entry.seq, entry.count, entry.expires)
        held = usable([*self.grants.get(entry.player, ()), granted], entry.at)
        if len(held) > OPEN_GRANTS_MAX:
            raise Mismatch(entry.seq, f"gives its player more than {OPEN_GRANTS_MAX:,} unspent grants")
        self.campaign.grants += 1
        self._hold(entry.player, held)

    def _revoke_grant(self, entry: Logged) -> None:
        held = {grant.seq: grant for grant in self.grants.get(entry.player, ())}
        self.last_revoked = held.pop(entry.grant or 0, None)
        self._hold(entry.player, list(held.values()))

    def _hold(self, alias: str, grants: list[Earned]) -> None:
        if grants:
            self.grants[alias] = grants
        else:
            self.grants.pop(alias, None)

    def _mark_win(self, seq: int, prize: str) -> None:
        """Note a win in one byte, 1 to 255 by its prize, so that a revocation can be checked."""
        mark = self._prize_marks.setdefault(prize, len(self._prize_marks) % 255 + 1)
        self._wins += bytes(seq - len(self._wins))
        self._wins.append(mark)

    def _revoke_win(self, entry: Logged) -> None:
        prize = entry.prize or ""
        if not 0 < entry.draw < len(self._wins) or self._wins[entry.draw] != self._prize_marks.get(prize):
            raise Mismatch(entry.seq, "revokes a win that does not stand")
        self._wins[entry.draw] = 0
        if entry.restock:
            self.given[prize] = self.given[prize].restocked()

    def redraw(self, entries: Sequence[Logged], players: Mapping[str, Player]) -> list[Drawn]:
        """Decide consecutive draws of one instant again, and compare."""
        campaign = self.campaign
        compiled = self.compiled
        if compiled is None:
            raise Mismatch(entries[0].seq, "is a draw before any rules")
        state = DrawState(
            campaign.status,
            campaign.draws,
            self.given,
            players,
            dict.fromkeys(compiled.code_sets & self.dry_sets, 0),
            self.grants,
        )
        draws = []
        for entry in entries:
            if entry.segment is not None and entry.segment not in compiled.segments:
                raise Mismatch(entry.seq, "has a segment that no prize names")
            draws.append(DrawInput(entry.player, entry.blocked, entry.segment))
        decisions = decide(compiled, state, draws, entries[0].at)
        results = []
        for entry, result in zip(entries, decisions.results, strict=True):
            if not isinstance(result, Drawn):
                raise Mismatch(entry.seq, f"is a draw that the rules refuse ({result.value})")
            if result.player.draws != entry.n:
                raise Mismatch(entry.seq, f"is its player's draw {result.player.draws}, not {entry.n}")
            due = result.prize.id if result.prize else None
            if due != entry.prize:
                raise Mismatch(
                    entry.seq, f"gives {entry.prize or 'a loss'}, but the rules give {due or 'a loss'}"
                )
            if result.grant != entry.grant:
                raise Mismatch(entry.seq, "names another chance than the one that the rules spend")
            if entry.prize:
                self._mark_win(entry.seq, entry.prize)
            if entry.blocked:
                campaign.blocked_draws += 1
            results.append(result)
        self.drawings.add_draws(entries)
        campaign.draws = decisions.draws
        self.given = decisions.given
        for alias, grants in decisions.grants.items():
            self._hold(alias, grants)
        return results
