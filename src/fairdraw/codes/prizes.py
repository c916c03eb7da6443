"""Names the prizes that codes were won as."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from fairdraw.storage import BatchQuery, Tx
from fairdraw.storage.stored_rules import load_versions


class CodePrize(Struct, frozen=True):
    id: str
    name: str
    campaign: str


class _Named(Struct):
    id: str
    name: str


class _Names(_Named):
    prizes: list[_Named]


_WINS = BatchQuery(
    tuple[int, int, int, str],
    "SELECT @ITEM(d.id, d.campaign, d.version, d.prize) AS item FROM @ROWS CROSS JOIN draws d WHERE d.id = r.id",
    id="int",
)


class _WonPrizes(Mapping[int | None, CodePrize]):
    """It decodes rules on the first look-up, so that a refusal falls only on the draws that it concerns."""

    def __init__(self, tx: Tx, draw_ids: Iterable[int | None]) -> None:
        wins = _WINS(tx, [(draw,) for draw in draw_ids if draw])
        self._wins = {draw: ((campaign, version), prize) for draw, campaign, version, prize in wins}
        self._versions = load_versions(tx, [version for version, _ in self._wins.values()])
        self._named: dict[tuple[int, int], dict[str, CodePrize]] = {}

    def __getitem__(self, draw_id: int | None) -> CodePrize:
        version, prize_id = self._wins[draw_id or 0]
        if version not in self._named:
            rules = self._versions[version].decode(_Names)
            self._named[version] = {each.id: CodePrize(each.id, each.name, rules.id) for each in rules.prizes}
        return self._named[version][prize_id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._wins)

    def __len__(self) -> int:
        return len(self._wins)


def prizes_of(tx: Tx, draw_ids: Iterable[int | None]) -> Mapping[int | None, CodePrize]:
    """By draw, each under the name that it had when it was won. A look-up may raise UnreadableCampaign."""
    return _WonPrizes(tx, draw_ids)
