"""Every column that can hold text or bytes is declared personal by its package, or is accounted for here."""

from sqlalchemy import Integer

from fairdraw.players import personal
from fairdraw.storage.tables import metadata

# These are about a player, or could be made to be, and erasure leaves them. The manual says what stays.
KEPT = {
    # Aliases and digests, which only someone who knows the original can match.
    "draws": "player segment",
    "entrants": "player digest",
    "picks": "player",
    "ticket_pages": "lines",
    "grants": "player digest",
    "guesses": "guesser",
    "log_entries": "body",
    "replays": "scope fingerprint",
}
NOT_PERSONAL = {
    "actions": "key_id operation detail",
    "api_keys": "id digest role name code_sets campaigns",
    "campaigns": "id status rules_hash log_head dry_sets commitment seed alias_key claim_key",
    "code_sets": "id source timezone voided_by alphabet prefix offer rehearsal",
    "codes": "code written pin issued_by voided_by",
    "counters": "name",
    "deliveries": "receiver id event lease result",
    "draws": "prizes_won receipt prize code",
    "drawings": "id terms digest receipt signature",
    "entrants": "drawing",
    "grants": "key_id",
    "log_entries": "receipt",
    "outbox": "events",
    "past_offers": "offer",
    "picks": "drawing prize code",
    "placements": "kind id database installation",
    "prizes": "id",
    "pulses": "campaign writer beat",
    "receivers": "id kind url secret types",
    "report_changes": "changes",
    "report_tallies": "basis tally",
    "retention_spans": "kind owner",
    "rules": "document plans",
    "sessions": "digest key_id",
    "staff": "id email name role campaigns password_hash link_digest",  # not about any player
    "submissions": "session id answer",  # encrypted under a token that is not stored, and kept for an hour
    "ticket_pages": "drawing",
    "uses": "tag status key_id confirmed_by undone_by order_total discount currency",
    "win_states": "status",
}


def listed(columns_by_table):
    return [f"{table}.{name}" for table, names in columns_by_table.items() for name in names.split()]


def can_hold_text(table):
    return [str(column) for column in table.columns if not isinstance(column.type, Integer)]


def test_every_text_or_blob_column_is_declared_exactly_once():
    erased = ["replays.answer"]  # by personal.ANSWERS
    erased += {f"{each.table.name}.{name}" for each in personal.COLUMNS for name in each.blanks}
    erased += [column for each in personal.ROWS for column in can_hold_text(each.table)]
    stored = [column for table in metadata.tables.values() for column in can_hold_text(table)]

    assert sorted(erased + listed(KEPT) + listed(NOT_PERSONAL)) == sorted(stored), (
        "declare a new column in its package's personal.py, or list it in this file"
    )
