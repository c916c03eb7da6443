"""Plays a random campaign from start to close, and tampers with audit files."""

import json
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256

from fairdraw import Draw
from fairdraw.draws.messages import draw_request
from fairdraw.errors import InvalidDocument
from fairdraw.rules.formats import newest_format
from fairdraw.values.times import from_ms
from tests.support.campaigns import CAMPAIGN, STICKER, apply, commit_requests, players, prize

STEPS = ["draw"] * 14 + ["grant"] * 4 + ["edit", "revoke_win", "supply"] * 2 + ["pause", "refund", "erase"]

EVERY_KEY = {
    "name": "Spring «draw» 春",
    "timezone": "Europe/London",
    "starts": "2027-03-01",
    "ends": "2027-04-30T18:00:00.250",
    "hours": "9:00-21:00",
    "when_busy": "no_prize",
    "when_blocked": "no_prize",
    "origins": ["https://shop.example:8443", "*"],
    "limits": {
        "draws_per_user": 9,
        "draws_per_user_per_day": 3,
        "wins_per_user": 2,
        "draws": 10**15,
        "draws_per_day": 500,
    },
    "guards": {
        "requests_per_ip": 10_000,
        "requests_per_user": 0,
        "requests_per_device": 1_000,
        "gateways": ["203.0.113.7", "2001:db8::/32"],
        "bots": "observe",
        "accounts_per_device": 63,
        "devices_per_account": 1,
        "addresses_per_account": 2,
        "block_minutes": 525_600,
    },
    "code_sets": [
        {"id": "gifts", "source": "generated", "length": 18, "check_digit": True, "uses": 2},
        {"id": "packs", "timezone": "Asia/Tokyo", "valid_from": "1971-01-01", "expires": "9000-12-31"},
    ],
    "exchanges": [{"code_set": "packs", "chances": 2}],
    "play": {
        "language": "pt-br",
        "background": "#FFF",
        "accent": "#c2185b",
        "segments": ["#123456"],
        "banner": "data:image/png;base64,AAAA",
        "terms": 'One "line"\nand \\ another',
        "pictures": {"mug": "☕"},
        "texts": {"pt-br": {"won": "Ganhou: {prize}"}},
    },
}


# Keys that mean something elsewhere in the rules, and every kind of value.
METADATA = {
    "": None,
    "id": {"moments": [[], {}, [{"odds": False}]]},
    "numbers": [1, 1.0, True, -0.0, 0.1, 1e-7, 1e16, 5e-324, 1.7976931348623157e308, 1 - 2**63],
    "text <b>": '</code><script>alert("春")</script>  \\ \t\r\n😀',
}
FORMAT_2_SET = {
    "id": "words",
    "alphabet": "alphanumeric",
    "prefix": "b2",
    "uses_per_user": 10_000,
    "owner_only": True,
    "valid_days": 36_500,
    "worth": {"percent": "12.5", "currency": "EUR", "min_spend": "50", "max_discount": "20"},
    "metadata": METADATA,
}


def apply_every_key(app):
    """Rules with every key of the newest format but `database`."""
    sticker, fields, tiers = STICKER, EVERY_KEY, {}
    if newest_format().number >= 2:
        sticker = STICKER | {"metadata": METADATA, "code_set": "words", "label": "贴纸"}
        tiers = {"odds_by_segment": {"gold": "７０％", "0_a-b": "0/1"}, "guaranteed_by": 10**6}
        amount = {"id": "fivers", "worth": {"amount": "5", "currency": "KWD"}, "metadata": {}}
        fields = EVERY_KEY | {"code_sets": [*EVERY_KEY["code_sets"], FORMAT_2_SET, amount]}
        fields["play"] = EVERY_KEY["play"] | {"game": "grid"}
    paced = {"stock": 2_000, "stock_per_day": 99, "pace": "hour", "pace_stock": 9, "carry_over": False}
    return apply(
        app,
        prize("mug", "１２,５ %", name="Mug", per_user=1, code_set="gifts", value=1e-7, **paced),
        prize("pen", "500 in 1,000", stock=90, pace="day", **tiers),
        {"id": "phone", "moments": "random", "stock": 2},
        {"id": "watch", "moments": ["2027-03-27T20:00:00", "2027-03-28T12:00:00.001"]},
        sticker,
        **fields,
    )


def play_at_random(app, clock, random, folder):
    """Returns the draws that were answered. The dates span a clock change in London."""
    clock.set("2027-03-27T09:00Z")
    fields = {
        "timezone": random.choice(["UTC", "Europe/London", "Asia/Kolkata"]),
        "ends": "2027-03-29",
        "hours": random.choice([None, "00:30-22:15"]),
        "when_blocked": "no_prize",
        "code_sets": [{"id": "cards", "source": "partner"}, {"id": "coupons"}],
    }
    pace = {"pace": random.choice(["hour", "day"]), "carry_over": random.random() < 0.5}
    fixed = [
        {"id": "phone", "moments": "random", "stock": random.randint(3, 6)},
        {"id": "watch", "moments": ["2027-03-27T20:00:00", "2027-03-28T12:00:00"], "per_user": 1},
        *([STICKER] if random.random() < 0.7 else []),
    ]

    def edit():
        limits = {"draws_per_user_per_day": random.randint(1, 2), "wins_per_user": random.choice([None, 3])}
        card = prize("card", random.choice(["30%", "1/3", "2 in 5"]), code_set="cards")
        mug = prize("mug", f"{random.randint(10, 30)}%", stock=random.randint(4, 12), **pace)
        coupon = prize("coupon", "12.5%", code_set="coupons", stock_per_day=random.randint(1, 3))
        apply(app, *random.sample([card, mug, coupon], 3), *fixed, limits=limits, **fields)

    edit()
    users, draws, references = players(12), [], []
    steps = random.sample(STEPS, len(STEPS))
    for number, step in enumerate(["grant", "draw", *steps]):
        clock.advance(minutes=random.choice([0, 1, 100, 115]))
        if step == "draw":
            requests = [
                draw_request(CAMPAIGN, u, None) for u in random.choices(users, k=random.randint(1, 9))
            ]
            for request in requests:
                request.blocked = random.random() < 0.12
            draws += [answer for answer in commit_requests(app, requests) if isinstance(answer, Draw)]
        elif step == "grant":
            expires = random.choice([None, from_ms(clock()) + timedelta(hours=5)])
            references.append(f"order-{number}")
            app.grant(CAMPAIGN, random.choice(users), references[-1], random.randint(1, 4), expires=expires)
            if number % 2:
                app.revoke_grant(CAMPAIGN, references[-2], 1)
        elif step == "refund":
            app.revoke_grant(CAMPAIGN, random.choice(references))
        elif step == "edit":
            with suppress(InvalidDocument):  # such as a stock below what was given
                edit()
        elif step == "pause":
            app.campaigns.pause(CAMPAIGN)
            commit_requests(app, [draw_request(CAMPAIGN, users[0], None)])
            app.campaigns.resume(CAMPAIGN)
        elif step == "revoke_win" and (wins := [draw for draw in draws if draw.prize]):
            app.wins.revoke(random.choice(wins).id, "fraud at 203.0.113.9", restock=random.random() < 0.6)
        elif step == "supply":
            (folder / "cards.csv").write_text(f"code\nGIFT-{number}-A\nGIFT-{number}-B\n")
            app.code_sets.import_file("cards", folder / "cards.csv")
        elif step == "erase":
            app.erase(random.choice(users))
    app.campaigns.close(CAMPAIGN)
    return draws


def bodies_of(lines):
    return [line[54:-1] for line in lines[1:-1]]


def entries_of(lines):
    return list(map(json.loads, bodies_of(lines)))


def rechained(header, bodies):
    """A forgery whose hashes are all sound."""
    head, lines = "0" * 64, [header]
    for body in bodies:
        head = sha256((head + body).encode()).hexdigest()
        lines.append(f'{{"receipt":"{head[:32]}","entry":{body}}}')
    return [*lines, f'{{"entries":{len(bodies)},"head":"{head}"}}']
