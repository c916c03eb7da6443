"""What players see of themselves in a campaign: their chances, a page of their draws, and their wins in drawings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from fairdraw.campaigns.records import load_campaigns, unknown_campaign
from fairdraw.campaigns.rules_cache import RulesCache
from fairdraw.codes.rows import find_revoked
from fairdraw.codes.won import CodeStanding, WonCodes
from fairdraw.draws.grants import load_earned
from fairdraw.draws.messages import OwnTickets, PlayerView
from fairdraw.draws.rows import STORED_DRAW_ITEM, Answers, StoredDraw, load_players
from fairdraw.errors import FairdrawError, UnreadableCampaign
from fairdraw.guards.blocks import blocked_among
from fairdraw.players.tickets import Holder, own_tickets
from fairdraw.rules.chances import NEW_PLAYER, Player, chances_left
from fairdraw.rules.decide import CompiledRules
from fairdraw.rules.prizes import Prize, odds_for
from fairdraw.rules.rolls import alias_of
from fairdraw.storage import BatchQuery, Tx
from fairdraw.storage.batch_sql import pipelined
from fairdraw.storage.stored_rules import PrizesAsWon
from fairdraw.storage.tables import POSITION_MASK
from fairdraw.storage.win_rows import WinRow, load_wins
from fairdraw.wins.own import claim_standing, drawing_win, load_drawing_wins

PAGE_SIZE = 100

_LISTED = """d.campaign = r.campaign AND d.player = r.player AND d.n < r.below
             AND (r.only_wins = 0 OR d.prize IS NOT NULL)"""
# Each page comes with one draw more, which shows that another page follows. Without MATERIALIZED, PostgreSQL may
# look for a page's end again for each of its player's draws.
_PAGES = BatchQuery(
    tuple[int, StoredDraw],
    f"""WITH pages AS MATERIALIZED (
            SELECT r.*, (SELECT n FROM draws d WHERE {_LISTED} ORDER BY n DESC LIMIT 1 OFFSET {PAGE_SIZE}) AS lowest
            FROM @ROWS)
        SELECT @ITEM(r.place, {STORED_DRAW_ITEM}) AS item
        FROM pages r CROSS JOIN draws d WHERE {_LISTED} AND d.n >= coalesce(r.lowest, 0)""",
    place="int",
    campaign="int",
    player="blob",
    below="int",
    only_wins="int",
)


class ViewRequest(Struct, frozen=True, gc=False):
    campaign_id: str
    user_id: str
    before: int | None  # list only draws with lower numbers
    only_wins: bool
    segment: str | None = None  # whose odds to show
    subjects: tuple[str, ...] | None = None  # to look up in the blocklist; None leaves `blocked` unsaid


class _Reader(Struct, gc=False):
    """A request whose campaign was found."""

    place: int  # in the batch
    request: ViewRequest
    campaign: int
    alias: str
    player: Player = NEW_PLAYER


def player_view(tx: Tx, rules_cache: RulesCache, request: ViewRequest) -> PlayerView:
    """Read one player's view, or raise."""
    [view] = player_views(tx, rules_cache, [request])
    if isinstance(view, FairdrawError):
        raise view
    return view


def player_views(
    tx: Tx, rules_cache: RulesCache, requests: Sequence[ViewRequest]
) -> list[PlayerView | FairdrawError]:
    """Return a view or a refusal for each request. More players take no more statements."""
    tx.plan_lookups()
    campaign_ids = {request.campaign_id for request in requests}
    campaigns = {campaign.id: campaign for campaign in load_campaigns(tx, campaign_ids, lock=False)}
    compiled, unreadable = rules_cache.of_each(tx, campaigns.values())

    answers: dict[int, PlayerView | FairdrawError] = {}
    readers = []
    for place, request in enumerate(requests):
        if rules := compiled.get(request.campaign_id):
            alias = alias_of(rules.alias_key, request.user_id)
            readers.append(_Reader(place, request, campaigns[request.campaign_id].number, alias))
        else:
            answers[place] = unreadable.get(request.campaign_id) or unknown_campaign(request.campaign_id)

    # A player who asks twice is looked up once, or their grants would count twice.
    wanted = {(reader.request.campaign_id, reader.alias) for reader in readers}
    with pipelined(tx):
        players = load_players(tx, [(campaigns[name].number, alias) for name, alias in wanted])
        earned = load_earned(tx, [(campaigns[name], alias) for name, alias in wanted])
    for reader in readers:
        reader.player = players.get(reader.campaign, {}).get(reader.alias, NEW_PLAYER)
    pages = _load_pages(tx, readers)
    tickets = _load_tickets(tx, readers, compiled)
    wins = [row for page in pages.values() for row in page if row.prize]
    placed = [player for player, parts in tickets.items() if any(part.place for part in parts.values())]
    picked = load_drawing_wins(tx, placed)
    won_codes = [row.code for row in wins] + [win.code for theirs in picked.values() for win in theirs]
    codes = WonCodes(tx, won_codes, replaced=True)
    revoked = {row_id for (row_id,) in find_revoked(tx, [(row.id,) for row in wins])}

    on_blocklist = blocked_among(tx, {name for request in requests for name in request.subjects or ()})

    clock_ms = tx.now_ms()
    standings = codes.standings(clock_ms)
    first_answers = {
        name: Answers(tx, campaigns[name], rules.rules, codes) for name, rules in compiled.items()
    }
    segments = {(reader.request.campaign_id, reader.request.segment) for reader in readers}
    odds = {(name, segment): odds_for(compiled[name].rules.prizes, segment) for name, segment in segments}
    views: list[tuple[_Reader, PlayerView]] = []
    for reader in readers:
        name = reader.request.campaign_id
        rules = compiled[name]
        player = reader.player
        now_ms = campaigns[name].time_at(clock_ms)
        held = earned.get(reader.campaign, {}).get(reader.alias, [])
        found = pages.get(reader.place, [])
        page = found[:PAGE_SIZE]
        subjects = reader.request.subjects
        try:
            draws = [first_answers[name].of(row) for row in page]
        except UnreadableCampaign as refusal:  # the rules under which one of these was won
            answers[reader.place] = refusal.with_traceback(None)
            continue
        answers[reader.place] = view = PlayerView(
            user_id=reader.request.user_id,
            draws_made=player.draws,
            draws_left=chances_left(rules.rules.limits, player, held, now_ms, rules.day_start_ms(now_ms)),
            wins=player.wins,
            prizes_won=dict(player.prizes_won or {}),
            draws=draws,
            revoked=[f"{name}.{row.id & POSITION_MASK}" for row in reversed(page) if row.id in revoked],
            next_before=page[-1].n if len(found) > PAGE_SIZE else None,
            codes={
                f"{name}.{row.id & POSITION_MASK}": standings[row.code]
                for row in page
                if row.code in standings
            },
            drawings=tickets.get((reader.campaign, reader.alias), {}),
            segment=rules.named(reader.request.segment),
            odds=odds[name, reader.request.segment],
            alias=reader.alias if rules.rules.public_proof else None,
            draws_earned=player.earned,
            blocked=None if subjects is None else not on_blocklist.isdisjoint(subjects),
        )
        views.append((reader, view))

    claimable = {
        draw.id: row.id
        for reader, view in views
        for draw, row in zip(view.draws, pages.get(reader.place, ()), strict=False)
        if draw.claim
    }
    if claimable or picked:
        claimed = {win.public_id: win for win in load_wins(tx, claimable.values())}
        prizes = PrizesAsWon(tx)
        for name, rules in compiled.items():
            prizes.add(campaigns[name].number, campaigns[name].version, rules.rules)
        for reader, view in views:
            theirs = [claimed[draw.id] for draw in view.draws if draw.id in claimed]
            theirs += picked.get((reader.campaign, reader.alias), ())
            try:
                for win in theirs:
                    _add_win(view, win, prizes.prize_of(win), codes, standings, clock_ms)
            except UnreadableCampaign as refusal:
                answers[reader.place] = refusal.with_traceback(None)
    return [answers[place] for place in range(len(requests))]


def _load_tickets(
    tx: Tx, readers: Sequence[_Reader], compiled: Mapping[str, CompiledRules]
) -> dict[tuple[int, str], dict[str, OwnTickets]]:
    """Read the players' parts in drawings, by campaign number and alias. Most campaigns have none."""
    with_drawings = {name for name, rules in compiled.items() if rules.windows}
    if not with_drawings:
        return {}
    holders = {
        (reader.campaign, reader.alias): Holder(
            reader.campaign, reader.alias, compiled[reader.request.campaign_id], reader.player.draws > 0
        )
        for reader in readers
        if reader.request.campaign_id in with_drawings
    }
    return dict(zip(holders, own_tickets(tx, list(holders.values())), strict=True))


def _add_win(
    view: PlayerView,
    win: WinRow,
    prize: Prize,
    codes: WonCodes,
    standings: dict[str, CodeStanding],
    now_ms: int,
) -> None:
    """Add a win's claim to a view, and all of a drawing's win."""
    if claim := claim_standing(win, prize, now_ms):
        view.claims[win.public_id] = claim
    if win.drawing:
        view.drawing_wins.append(drawing_win(win, prize, codes.get(win.code)))
        if win.code in standings:
            view.codes[win.public_id] = standings[win.code]


def _load_pages(tx: Tx, readers: Sequence[_Reader]) -> dict[int, list[StoredDraw]]:
    """Read the draws to list, newest first, by their reader's place. Most readers have yet to draw."""
    wanted = []
    for reader in readers:
        below = reader.player.draws + 1
        if reader.request.before is not None:
            below = min(reader.request.before, below)
        if below > 1:
            wanted.append((reader.place, reader.campaign, reader.alias, below, int(reader.request.only_wins)))
    pages = defaultdict(list)
    for place, row in sorted(_PAGES(tx, wanted), key=lambda found: -found[1].n):
        pages[place].append(row)
    return pages
