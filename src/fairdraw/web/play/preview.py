"""The player's page for rules that are not stored."""

from litestar import Response
from msgspec.structs import replace

from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.campaigns.prospects import Prospects
from fairdraw.campaigns.public_drawings import PublicDrawings
from fairdraw.codes.images import draw_image
from fairdraw.guards.windows import Policy
from fairdraw.rules.claims import Claim
from fairdraw.rules.model import Rules
from fairdraw.rules.prizes import Prize
from fairdraw.web.play.page import choose_language, render_page

PRETEND_CODE = "SAMPLE-CODE"


def preview_page(rules: Rules, language: str = "") -> Response[bytes]:
    """Render the page as a player will find it once it opens. It reads and stores nothing.

    Return it from a console route, and show that route in an `<iframe>`, which the console's own policy must
    allow with `frame-src 'self'`:

        return preview_page(parse_rules(document), language="zh")

    It is the real page, whose script is answered by play_preview.js in the server's place. So it needs no
    token and makes no call, and Spin gives each prize in turn, then a loss. It is laid out for a frame of
    360 by 640 pixels or more. `language` is as `?lang=`; with none, it is the campaign's, or else English.
    """
    campaign = CachedCampaign(
        rules=rules,
        policy=Policy(rules.id, rules.guards),
        rules_hash=b"",
        version=0,
        status="open",
        commitment=b"",
        log_head=b"",
        sold_out=set(),
        code_dates={},
        prospects=Prospects(),
        paces={},
        has_granted=False,
        drawings=PublicDrawings(rules, []),
        has_had_claims=any(prize.has_claim for prize in rules.prizes),
        log_ms=0,
        skew_ms=0,
    )
    view = campaign.public_view(0)
    drawings = [replace(first, state="open") for first in view.drawings[:1]] + view.drawings[1:]
    unlimited = [replace(prize, per_user=None) for prize in view.prizes]
    view = replace(view, state="open", drawings=drawings, prizes=unlimited, wins_per_user=None)
    wins = {prize.id: _pretend_win(rules, prize) for prize in rules.prizes}
    pretend = {"wins": wins, "qr": draw_image(PRETEND_CODE).decode()}
    html, headers = render_page(campaign, view, choose_language(rules.play, language, ""), pretend=pretend)
    return Response(html, media_type="text/html", headers=headers)


def _pretend_win(rules: Rules, prize: Prize) -> dict[str, object]:
    """What a draw's answer would add to the prize."""
    win: dict[str, object] = {}
    if prize.code_set:
        win["code"] = PRETEND_CODE
    for code_set in rules.code_sets:
        if (
            code_set.id == prize.code_set
            and code_set.worth
            and (code_set.worth.amount or code_set.worth.percent)
        ):
            win["worth"] = code_set.worth
    if prize.has_claim:
        win["claim"] = Claim(prize.claim_fields or (), None, None)
    return win
