"""A set's offer: its worth and its metadata. A code keeps the one that its set had when it was issued.

The set's row has the present offer, and `past_offers` those that it replaced. A code names its own by a version,
which is null for the set's first.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from fairdraw.rules.worth import Worth
from fairdraw.storage import BatchQuery, Tx
from fairdraw.values.metadata import Metadata
from fairdraw.values.text import json_text


class Offer(Struct, frozen=True, omit_defaults=True):
    worth: Worth | None = None
    metadata: Metadata | None = None

    @property
    def currency(self) -> str | None:
        return self.worth.currency if self.worth else None

    def encode(self) -> str | None:
        return None if self == NO_OFFER else json_text(self)


NO_OFFER = Offer()

_decode = msgspec.json.Decoder(Offer).decode
_PAST = BatchQuery(
    tuple[int, int, str],
    """SELECT @ITEM(o.code_set, o.version, o.offer) AS item
       FROM @ROWS CROSS JOIN past_offers o WHERE o.code_set = r.code_set AND o.version = r.version""",
    code_set="int",
    version="int",
)
_ANY = BatchQuery(
    tuple[int, int, str | None],
    """SELECT @ITEM(r.code_set, r.version, CASE WHEN coalesce(s.offer_version, 0) = r.version THEN s.offer ELSE (
                  SELECT offer FROM past_offers WHERE code_set = r.code_set AND version = r.version) END) AS item
       FROM @ROWS CROSS JOIN code_sets s WHERE s.number = r.code_set""",
    code_set="int",
    version="int",
)


def decode_offer(stored: str | None) -> Offer:
    return NO_OFFER if stored is None else _decode(stored)


def load_past_offers(tx: Tx, wanted: Iterable[tuple[int, int]]) -> dict[tuple[int, int], Offer]:
    """Offers that were replaced, by the set's number and their version. A set's first is version 0."""
    return {(number, version): _decode(offer) for number, version, offer in _PAST(tx, list(set(wanted)))}


def load_offers(tx: Tx, wanted: Iterable[tuple[int, int]]) -> dict[tuple[int, int], Offer]:
    """As `load_past_offers`, but a version may also be its set's present one."""
    return {(number, version): decode_offer(offer) for number, version, offer in _ANY(tx, list(set(wanted)))}
