"""Follows a campaign's log, entry by entry, and decides every draw again."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from fairdraw.campaigns import log
from fairdraw.campaigns.file import parse_rules
from fairdraw.campaigns.records import Campaign, Status
from fairdraw.campaigns.rules import SECRET, Rules
from fairdraw.campaigns.schedules import plans_for
from fairdraw.campaigns.tally import Tally
from fairdraw.draws.chances import Earned, Player, usable
from fairdraw.draws.decide import Drawn, Entry, Game, State, decide
from fairdraw.errors import InvalidDocument


class Mismatch(Exception):
    """The log's entry `seq` does not follow from those before it."""

    def __init__(self, seq: int, problem: str) -> None:
        super().__init__(f"log entry {seq} {problem}")
        self.seq = seq
        self.problem = problem


class Logged(Struct, frozen=True, gc=False, forbid_unknown_fields=True):
    """Any entry of the log; each type uses a few of the fields."""

    seq: int
    at: int
    type: str
    player: str = ""
    n: int = 0
    prize: str | None = None
    blocked: bool = False
    grant: int | None = None
    count: int = 0
    expires: int | None = None
    draw: int = 0
    restock: bool = False
    format: int = 0
    campaign: str = ""
    commitment: str = ""
    version: int = 0
    rules: Rules | None = None
    code_set: str = ""


_YEAR_9500_MS = 237_600_000_000_000

decode_entry = msgspec.json.Decoder(Logged).decode

_STATUS_AFTER: dict[str, Status] = {"pause": "paused", "resume": "open", "close": "closed"}


def _check_rules(seq: int, rules: Rules) -> None:
    """A file from a stranger may hold rules that fairdraw would never have taken."""
    try:
        usual = parse_rules(msgspec.json.decode(msgspec.json.encode(rules))) == rules
    except InvalidDocument:
        usual = False
    if not usual or any(prize.moments == SECRET for prize in rules.prizes):
        raise Mismatch(seq, "holds rules that are not valid")


class Replay:
    def __init__(self, campaign_id: str, seed: bytes) -> None:
        self._seed = seed
        self.campaign = Campaign(0, campaign_id)
        self.game: Game | None = None
        self.given: dict[str, Tally] = {}
        self.grants: dict[str, list[Earned]] = {}  # those not yet spent, by alias
        self._prize_marks: dict[str, int] = {}
        self._wins = bytearray()  # by seq, the mark of a prize that was won there and not revoked

    def chain(self, entry: Logged, body: str, receipt: str) -> None:
        """Check an entry's place and hash. This may run ahead of `apply` and `redraw`."""
        campaign = self.campaign
        seq = campaign.log_length + 1
        if entry.seq != seq:
            raise Mismatch(seq, f"is missing or out of order: entry {entry.seq} stands in its place")
        head = log.link(campaign.log_head, body)
        if head[: log.RECEIPT_DIGITS] != receipt:
            raise Mismatch(seq, "was changed: it does not match its receipt")
        if not campaign.log_ms <= entry.at < _YEAR_9500_MS:
            raise Mismatch(seq, "is dated before the entry ahead of it, or at no real time")
        campaign.log_length, campaign.log_head, campaign.log_ms = seq, head, entry.at

    def apply(self, entry: Logged) -> None:
        """Take in an entry that is not a draw."""
        campaign = self.campaign
        if campaign.status == "closed":
            raise Mismatch(entry.seq, "follows the closing of the campaign")
        if entry.seq == 1:
            if (entry.type, entry.format, entry.campaign) != ("create", log.FORMAT, campaign.id):
                raise Mismatch(1, f"does not open the campaign {campaign.id!r} in format {log.FORMAT}")
            if entry.commitment != sha256(self._seed).hexdigest():
                raise Mismatch(1, "commits to another seed")
        elif entry.type == "rules" and entry.rules and entry.version == campaign.version + 1:
            campaign.version = entry.version
            _check_rules(entry.seq, entry.rules)
            if entry.rules.id != campaign.id:
                raise Mismatch(entry.seq, "holds the rules of another campaign")
            old, old_plans = (self.game.rules, self.game.plans) if self.game else (None, {})
            self.game = Game(
                entry.rules, self._seed, plans_for(old, old_plans, entry.rules, self.given, entry.at)
            )
        elif entry.type == "grant" and entry.count > 0:
            campaign.grants += 1
            granted = Earned(entry.seq, entry.count, entry.expires)
            self._hold(entry.player, usable([*self.grants.get(entry.player, ()), granted], entry.at))
        elif entry.type == "revoke_grant":
            self._hold(
                entry.player, [held for held in self.grants.get(entry.player, ()) if held.seq != entry.grant]
            )
        elif entry.type == "revoke_win":
            self._revoke_win(entry)
        elif entry.type in _STATUS_AFTER:
            campaign.status = _STATUS_AFTER[entry.type]
        elif entry.type in ("shortage", "resupply"):
            others = set(campaign.dry_sets.split()) - {entry.code_set}
            campaign.dry_sets = " ".join(
                sorted(others | {entry.code_set} if entry.type == "shortage" else others)
            )
        else:
            raise Mismatch(entry.seq, "is of an unknown type, or out of place")

    def _hold(self, alias: str, grants: list[Earned]) -> None:
        if grants:
            self.grants[alias] = grants
        else:
            self.grants.pop(alias, None)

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
        if self.game is None:
            raise Mismatch(entries[0].seq, "is a draw before any rules")
        state = State(
            campaign.status,
            campaign.draws,
            self.given,
            players,
            dict.fromkeys(campaign.dry_sets.split(), 0),
            self.grants,
        )
        decisions = decide(self.game, state, [Entry(e.player, e.blocked) for e in entries], entries[0].at)
        results = []
        for entry, result in zip(entries, decisions.results, strict=True):
            if not isinstance(result, Drawn):
                raise Mismatch(entry.seq, f"is a draw that the rules refuse ({result.value})")
            if result.player.draws != entry.n:
                raise Mismatch(entry.seq, f"is its player's draw {result.player.draws}, not {entry.n}")
            if (due := result.prize.id if result.prize else None) != entry.prize:
                raise Mismatch(
                    entry.seq, f"gives {entry.prize or 'a loss'}, but the rules give {due or 'a loss'}"
                )
            if result.grant != entry.grant:
                raise Mismatch(entry.seq, "names another chance than the one that the rules spend")
            if entry.prize:
                self._wins += bytes(entry.seq - len(self._wins))
                self._wins.append(self._prize_marks.setdefault(entry.prize, len(self._prize_marks) % 255 + 1))
            campaign.blocked_draws += entry.blocked
            results.append(result)
        campaign.draws, self.given = decisions.draws, decisions.given
        for alias, grants in decisions.grants.items():
            self._hold(alias, grants)
        return results
