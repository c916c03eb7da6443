"""The tables as they are today. A test compares them with what the migrations build."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

# A row of a campaign's log or of a code set has the id `owner << 40 | position`. One owner's rows
# are then one range of the primary key, filled in order, with no index of their own.
POSITION_BITS = 40
POSITION_MASK = (1 << POSITION_BITS) - 1

# A player's first draws are searched for a key one by one; only later ones enter `draws_key`.
UNINDEXED_DRAWS = 16
# An owner of codes from here up is a database: this plus its placement's number.
FIRST_DATABASE_OWNER = 2**22


def row_id(owner: int, position: int) -> int:
    return owner << POSITION_BITS | position


def owned_by(table: Table, owner: int, after: int = 0) -> Any:
    """The condition for one owner's rows past a position."""
    return table.c.id.between(row_id(owner, after) + 1, row_id(owner, POSITION_MASK))


# On SQLite only INTEGER makes a primary key the row's own id.
_RowId = BigInteger().with_variant(Integer(), "sqlite")
_Name = Text().with_variant(Text(collation="C"), "postgresql")


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


metadata = MetaData()

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", _Name, primary_key=True),
    _required("digest", LargeBinary),
    _required("role", Text),
    _required("name", Text),
    Column("code_sets", Text),
    _required("created_ms", BigInteger),
    Column("revoked_ms", BigInteger),
    Column("campaigns", Text),  # like `code_sets`: the only ids that it may use, with spaces between
    Column("expires_ms", BigInteger),
)

# A person's id stands wherever a key's does, in columns such as `key_id`. It starts with "s", and a key's with "k".
staff = Table(
    "staff",
    metadata,
    Column("id", _Name, primary_key=True),
    _required("email", _Name),
    _required("name", Text),  # empty until they give it
    _required("role", Text),
    Column("campaigns", Text),
    Column("password_hash", Text),
    Column("link_digest", LargeBinary),
    Column("link_expires_ms", BigInteger),
    _required("created_ms", BigInteger),
    Column("signed_in_ms", BigInteger),
    Column("disabled_ms", BigInteger),
    Index("staff_email", "email", unique=True),
)

actions = Table(
    "actions",
    metadata,
    Column("id", _RowId, primary_key=True),
    _required("at_ms", BigInteger),
    _required("key_id", Text),
    _required("operation", Text),
    _required("target", Text),
    Column("detail", Text),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    _required("key_id", Text),
    _required("expires_ms", BigInteger),
)

# The forms that sessions have sent of late. See `access/submissions.py`.
submissions = Table(
    "submissions",
    metadata,
    Column("session", LargeBinary, primary_key=True),
    Column("id", _Name, primary_key=True),
    _required("at_ms", BigInteger),
    Column("answer", LargeBinary),  # null while its handler runs
)

pulses = Table(
    "pulses",
    metadata,
    Column("campaign", _Name, primary_key=True),
    Column("at_ms", BigInteger, primary_key=True),
    Column("writer", _Name, primary_key=True),
    _required("beat", Text),
)

replays = Table(
    "replays",
    metadata,
    Column("scope", LargeBinary, primary_key=True),
    _required("fingerprint", LargeBinary),
    _required("answer", Text),
    _required("at_ms", BigInteger),
    Index("replays_age", "at_ms"),
)

code_sets = Table(
    "code_sets",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", _Name, nullable=False, unique=True),
    _required("source", Text),
    _required("length", SmallInteger),
    _required("check_digit", SmallInteger),
    _required("uses", Integer),
    _required("timezone", Text),
    Column("valid_from_ms", BigInteger),
    Column("expires_ms", BigInteger),
    Column("voided_ms", BigInteger),
    _required("created_ms", BigInteger),
    _required("last_position", BigInteger),
    _required("exhausted", SmallInteger),
    Column("ready_expiry_ms", BigInteger),
    # How many of its codes are in each state.
    _required("ready", BigInteger),
    _required("issued", BigInteger),
    _required("redeemed", BigInteger),
    _required("voided", BigInteger),
    Column("voided_by", Text),  # the id of the key that voided the whole set
    # Whoever stores a PIN sets this, so that no one has to search the set's codes for one.
    Column("has_pins", SmallInteger, nullable=False, server_default="0", info={"stand_in": "0"}),
    Column("alphabet", Text, nullable=False, server_default="digits", info={"stand_in": "'digits'"}),
    Column("prefix", Text, nullable=False, server_default="", info={"stand_in": "''"}),
    Column("uses_per_user", Integer),
    Column("owner_only", SmallInteger, nullable=False, server_default="0", info={"stand_in": "0"}),
    Column("valid_days", Integer),
    # Its worth and metadata, as JSON, and how often they have changed. See `codes/offers.py`.
    Column("offer", Text),
    Column("offer_version", Integer),
    # How many of its codes were chosen, and so are no secret.
    Column("words", BigInteger, nullable=False, server_default="0", info={"stand_in": "0"}),
    Column("rehearsal", Text),  # the id of the rehearsal that it belongs to
    CheckConstraint("ready >= 0 AND issued >= 0 AND redeemed >= 0 AND voided >= 0", name="counts"),
)

past_offers = Table(
    "past_offers",
    metadata,
    Column("code_set", Integer, primary_key=True),
    Column("version", Integer, primary_key=True),
    _required("offer", Text),
)

codes = Table(
    "codes",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    _required("code", _Name),  # as it is looked up: in a set with letters, look-alikes are one character
    _required("state", SmallInteger),
    _required("uses_left", Integer),
    Column("issued_ms", BigInteger),
    Column("user_id", Text),
    Column("draw", BigInteger),
    Column("last_use", Integer),
    Column("expires_ms", BigInteger),
    Column("reference", Text),
    Column("voided_ms", BigInteger),
    Column("void_reason", Text),
    Column("replaced_by", BigInteger),
    Column("issued_by", Text),  # a key's id, as is the next
    Column("voided_by", Text),
    Column("pin", Text),  # the second secret of a partner's card
    Column("written", Text),  # as it is shown, where that differs from `code`
    Column("offer_version", Integer),  # its set's, when it was issued
    Column("metadata", Text),  # of its issue, as JSON
    Column("original", BigInteger),  # in a replacement, the row of the code that was first issued
    Column("chosen", SmallInteger),  # 1 in a word that somebody chose
    Column(
        "findable", SmallInteger
    ),  # 1 where an issue gave the reference, so that no import pays for its index
    CheckConstraint("uses_left >= 0", name="uses"),
    Index("codes_code", "code", unique=True),
    Index("codes_ready", "id", **_where("state = 0")),
    Index("codes_reference", "reference", "id", **_where("findable IS NOT NULL")),
    Index("codes_expiring", "id", **_where("expires_ms IS NOT NULL")),
)

# A code's nth hold or redemption. A confirmed hold becomes the redemption.
uses = Table(
    "uses",
    metadata,
    Column("code", BigInteger, primary_key=True),
    Column("n", Integer, primary_key=True),
    _required("tag", Text),
    _required("status", Text),
    _required("key_id", Text),
    Column("reference", Text),
    Column("user_id", Text),
    Column("held_ms", BigInteger),
    Column("until_ms", BigInteger),
    Column("redeemed_ms", BigInteger),
    Column("undone_ms", BigInteger),
    # `key_id` made the hold or the direct redemption, and these keys took the later steps.
    Column("confirmed_by", Text),
    Column("undone_by", Text),
    # Stands for one user of one code, where the set has `uses_per_user`. Erasing the user frees no use.
    Column("user_hash", BigInteger),
    Column("order_total", Text),
    Column("discount", Text),
    Column("currency", Text),  # of the order, if the till named one
    Index("uses_held", "code", "until_ms", **_where("status = 'held'")),
    Index("uses_reference", "reference", "code", "n", **_where("reference IS NOT NULL")),
    Index("uses_per_user", "user_hash", **_where("user_hash IS NOT NULL AND status = 'redeemed'")),
    sqlite_with_rowid=False,
)

guesses = Table(
    "guesses",
    metadata,
    Column("guesser", _Name, primary_key=True),
    _required("misses", Integer),
    _required("until_ms", BigInteger),
    Index("guesses_age", "until_ms"),
)

counters = Table(
    "counters", metadata, Column("name", _Name, primary_key=True), _required("total", BigInteger)
)

# How long servers had run on this database, and how far its clock then was from that count. See `pruning`.
clock_readings = Table(
    "clock_readings",
    metadata,
    Column("id", _RowId, primary_key=True),
    _required("running_ms", BigInteger),
    _required("offset_ms", BigInteger),
)

# Which database holds each campaign and code set, and the databases themselves. The number is a set's
# own, so it is unique across databases. Outside the home database there is only the row `self`.
placements = Table(
    "placements",
    metadata,
    Column("number", Integer, primary_key=True),
    _required("kind", _Name),
    _required("id", _Name),
    _required("database", Text),
    Column("installation", Text),
    _required("last_position", BigInteger),
    Index("placements_id", "kind", "id", unique=True),
)

# A subject is `account:`, `device:` or `ip:`, and then its name. Lifting a block ends it at once.
blocks = Table(
    "blocks",
    metadata,
    Column("subject", _Name, primary_key=True),
    _required("revision", BigInteger),
    _required("reason", Text),
    _required("automatic", SmallInteger),
    _required("created_ms", BigInteger),
    Column("expires_ms", BigInteger),
    Column("lifted_ms", BigInteger),
    Index("blocks_revision", "revision", unique=True),
    Index("blocks_ending", "expires_ms", **_where("expires_ms IS NOT NULL")),
)

suspects = Table(
    "suspects",
    metadata,
    Column("subject", _Name, primary_key=True),
    Column("campaign", _Name, primary_key=True),
    _required("revision", BigInteger),
    _required("verdicts", BigInteger),
    _required("strikes", BigInteger),
    _required("last_ms", BigInteger),
    _required("enforced", SmallInteger),
    _required("reasons", Text),
    Index("suspects_revision", "revision", unique=True),
)

# A device or an address range that was blocked, or judged a bot, when a player's draw came from it.
guard_hits = Table(
    "guard_hits",
    metadata,
    Column("user_id", _Name, primary_key=True),
    Column("subject", _Name, primary_key=True),
    Column("campaign", _Name, primary_key=True),
    _required("last_ms", BigInteger),
    Index("guard_hits_age", "last_ms"),
)

# See `players/handles.py`.
player_handles = Table(
    "player_handles",
    metadata,
    Column("digest", LargeBinary, primary_key=True),  # of the handle
    _required("player", LargeBinary),  # a digest of the user_id
    _required("sealed", LargeBinary),  # the user_id, under the handle
    _required("made_ms", BigInteger),
    Index("player_handles_age", "made_ms"),
)

# The stretches of rows at which retention must look again. See `players/retention/sweep.py`.
retention_spans = Table(
    "retention_spans",
    metadata,
    Column("kind", _Name, primary_key=True),
    Column("owner", _Name, primary_key=True),
    Column("last", BigInteger, primary_key=True),
    _required("first", BigInteger),
    _required("since_ms", BigInteger),
)

campaigns = Table(
    "campaigns",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", _Name, nullable=False, unique=True),
    _required("status", Text),
    _required("version", Integer),
    _required("rules_hash", LargeBinary),
    _required("log_length", BigInteger),
    _required("log_head", LargeBinary),
    _required("log_ms", BigInteger),
    _required("draws", BigInteger),
    _required("draws_today", BigInteger),
    _required("last_draw_ms", BigInteger),
    _required("blocked_draws", BigInteger),
    _required("dry_sets", Text),
    _required("grants", BigInteger),
    _required("commitment", LargeBinary),
    _required("seed", LargeBinary),
    _required("alias_key", LargeBinary),
    Column(
        "claim_key", LargeBinary
    ),  # encrypts winners' answers; made for the first, and sealed as the seed is
    Column("rehearsal", SmallInteger),  # 1 where its rules say so
    Column("deleting", SmallInteger),  # 1 in a rehearsal that has lost some of its rows
)

rules = Table(
    "rules",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("version", Integer, primary_key=True),
    _required("document", Text),
    _required("plans", Text),
)

prizes = Table(
    "prizes",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("id", _Name, primary_key=True),
    Column("remaining", BigInteger),
    _required("given", BigInteger),
    _required("given_today", BigInteger),
    _required("last_given_ms", BigInteger),
    _required("given_this_hour", BigInteger),
    CheckConstraint("remaining >= 0", name="stock"),
)

# Every entry of a campaign's log but its draws, which share the same run of positions.
log_entries = Table(
    "log_entries",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    _required("body", Text),
    _required("receipt", LargeBinary),
)

draws = Table(
    "draws",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    _required("at_ms", BigInteger),
    Column("key", BigInteger),
    _required("campaign", Integer),
    _required("n", Integer),
    _required("version", Integer),
    # The player's running totals after this draw, so that their latest row says everything.
    _required("draws_today", Integer),
    _required("wins", Integer),
    Column("prizes_won", Text),
    Column("draws_left", BigInteger),
    _required("blocked", SmallInteger),
    _required("player", LargeBinary),
    _required("receipt", LargeBinary),
    Column("prize", _Name),
    Column("code", Text),
    Column("user_id", Text),
    Column("earned", Integer),
    Column("grant_seq", BigInteger),
    Column("segment", Text),
    Index("draws_player", "campaign", "player", "n", unique=True),
    Index("draws_key", "campaign", "player", "key", unique=True, **_where(f"n > {UNINDEXED_DRAWS}")),
    Index("draws_won", "id", **_where("prize IS NOT NULL")),
)

# A grant's id is that of its latest `grant` entry in the log: a refund of a part writes another.
grants = Table(
    "grants",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    _required("campaign", Integer),
    _required("player", LargeBinary),
    _required("digest", LargeBinary),
    Column("reference", Text),
    _required("key_id", Text),
    _required("count", Integer),
    _required("spent", Integer),
    _required("at_ms", BigInteger),
    Column("expires_ms", BigInteger),
    Column("revoked_ms", BigInteger),
    Column("refunded", Integer),  # chances that were taken off `count`
    Column("first_id", BigInteger),  # its id before the first such refund
    CheckConstraint("spent <= count", name="chances"),
    Index("grants_reference", "digest", unique=True),
    Index("grants_player", "campaign", "player"),
)

# A row for each drawing of a campaign's present rules. The rest is filled in as it closes, is sealed and is drawn.
drawings = Table(
    "drawings",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("id", _Name, primary_key=True),
    _required("closes_ms", BigInteger),
    _required("round", BigInteger),
    Column("terms", Text),
    Column("entrants", BigInteger),
    Column("tickets", BigInteger),
    Column("digest", Text),
    Column("sealed_ms", BigInteger),
    Column("receipt", Text),  # of the seal
    Column("signature", Text),
    Column("drawn_ms", BigInteger),
    Column("lease_ms", BigInteger),  # until then, one server is sealing it
    Index("drawings_due", "closes_ms", **_where("signature IS NULL")),
)

# Imported entries. The digest is of the player and the entry's reference, so a file counts once however often it comes.
entrants = Table(
    "entrants",
    metadata,
    # With the campaign first, SQLite would scan all its entrants by this key to find one player.
    Column("drawing", _Name, primary_key=True),
    Column("campaign", Integer, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    _required("player", LargeBinary),
    _required("tickets", Integer),
    Column("user_id", Text),
    Index("entrants_player", "campaign", "player"),
    sqlite_with_rowid=False,
)

# A sealed drawing's list of entrants, as the lines of its proof file.
ticket_pages = Table(
    "ticket_pages",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("drawing", _Name, primary_key=True),
    Column("first_ticket", BigInteger, primary_key=True),
    _required("lines", LargeBinary),
)

# A drawing's winners and reserves. The id is that of the log entry. One with a prize is a win.
picks = Table(
    "picks",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    _required("campaign", Integer),
    _required("drawing", _Name),
    _required("place", Integer),
    _required("player", LargeBinary),
    Column("user_id", Text),
    Column("prize", _Name),
    Column("at_ms", BigInteger),  # when it was won, and under which version of the rules
    Column("version", Integer),
    Column("code", Text),
    Column("awaits_code", SmallInteger),  # 1 while its prize's set has had none to give
    Index("picks_place", "campaign", "drawing", "place", unique=True),
    Index("picks_player", "campaign", "player"),
    Index("picks_awaiting", "campaign", **_where("awaits_code IS NOT NULL")),
)

# A row for each win whose prize has `claim_days` or `claim_fields`. The id is the win's.
claims = Table(
    "claims",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    _required("campaign", Integer),
    Column("due_ms", BigInteger),  # while it may still lapse: when to look at it
    Column("answered_ms", BigInteger),
    Column("times_answered", Integer),
    Column("answers", LargeBinary),
    Index("claims_due", "campaign", "due_ms", "id", **_where("due_ms IS NOT NULL")),
)

# See `wins/states.py`. The id is that of the log entry that gave the win: a draw, or any other.
win_states = Table(
    "win_states",
    metadata,
    Column("id", _RowId, primary_key=True, autoincrement=False),
    Column("fulfilled_ms", BigInteger),
    Column("note", Text),
    Column("revoked_ms", BigInteger),  # also of a lapse, which older versions then take for a revocation
    Column("reason", Text),
    _required("restocked", SmallInteger),
    # Older versions leave it out. The default, and the triggers of migration 0003, name what they write.
    Column(
        "status",
        Text,
        nullable=False,
        server_default="fulfilled",
        info={"stand_in": "CASE WHEN revoked_ms IS NULL THEN 'fulfilled' ELSE 'revoked' END"},
    ),
)

# What has been counted for a campaign's report, which can always be counted again. See `reports/tallies.py`.
report_tallies = Table(
    "report_tallies",
    metadata,
    Column("campaign", Integer, primary_key=True, autoincrement=False),
    _required("stamp", BigInteger),  # random, and new with each change
    _required("basis", Text),
    _required("position", BigInteger),
    _required("tally", Text),
)

# A row holds some of what one transaction did to a campaign's wins and their codes, until the tally has it.
report_changes = Table(
    "report_changes",
    metadata,
    Column("campaign", Integer, primary_key=True),
    Column("tag", BigInteger, primary_key=True),  # random
    _required("changes", Text),
    sqlite_with_rowid=False,
)

# One row holds the events of one transaction, until they become deliveries.
outbox = Table("outbox", metadata, Column("id", _RowId, primary_key=True), _required("events", Text))

# Used in the home database alone.
receivers = Table(
    "receivers",
    metadata,
    Column("id", _Name, primary_key=True),
    _required("kind", Text),
    Column("url", Text),
    Column("secret", LargeBinary),
    Column("types", Text),
    _required("retry_seconds", Integer),
    _required("created_ms", BigInteger),
    Column("removed_ms", BigInteger),
    Index("receivers_stream", "kind", unique=True, **_where("kind = 'stream' AND removed_ms IS NULL")),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("receiver", _Name, primary_key=True),
    Column("id", _Name, primary_key=True),  # the event's
    _required("event", Text),
    _required("state", SmallInteger),
    _required("since_ms", BigInteger),  # when it entered that state
    Column("due_ms", BigInteger),  # while it waits: its next try, or the end of its lease
    Column("lease", Text),
    _required("attempts", Integer),
    Column("tried_ms", BigInteger),
    Column("result", Text),  # why the last try failed, or the life of the stream that took it
    Index("deliveries_due", "receiver", "due_ms", **_where("due_ms IS NOT NULL")),
    Index("deliveries_state", "receiver", "state", "since_ms"),
)
