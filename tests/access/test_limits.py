"""Whoever is limited to a campaign learns nothing of another, and a marketer sees no code and no player."""

import re
from functools import partial
from types import SimpleNamespace

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.access.permissions import LIMITABLE_ROLES
from fairdraw.campaigns.limits import own_sets
from fairdraw.errors import InvalidDocument, InvalidRequest
from tests.access.routes import declared_routes, is_page
from tests.api.shop import draw, refusal
from tests.support.beacon import DRAWING, ROUND, SIGNATURES, closes, drawing, due, launch
from tests.support.campaigns import apply, prize, rules
from tests.web.signing_in import sign_in

GUARDED = [route for route, permission in declared_routes().items() if permission and "logout" not in route]
# Reads come first, so that they meet the campaign before anything is closed or voided.
GUARDED.sort(key=lambda route: (not route.startswith("GET"), route.endswith(("/void", "/close")), route))
FRESH_ON_EACH_PAGE = re.compile(r'name="once" value="\w+"')


def promotion(app, clock, name):
    """A campaign with one of everything. All that belongs to it has its name in it, but for its code."""
    set_id, player = f"{name}-codes", f"{name}-player"
    voucher = prize(name=f"{name} voucher", code_set=set_id, claim_fields=["phone"])
    launch(app, clock, drawing(), prizes=[voucher], id=name, code_sets=[{"id": set_id, "uses": 5}])
    won = app.draw(name, player)
    app.draw(name, "regular")
    use = app.codes.redeem(won.code, reference="order-1")
    app.codes.issue(set_id, user_id="regular", reference="order-1")
    clock.set(closes().isoformat())
    app.drawings.seal(name, DRAWING)
    clock.set(due().isoformat())
    app.drawings.draw(name, DRAWING, SIGNATURES[ROUND])
    return SimpleNamespace(id=name, set=set_id, win=won.id, code=won.code, use=use.id, player=player)


@pytest.fixture
def site(database_url, clock, serve):
    with Fairdraw(database_url, clock=clock) as app:
        app.ours, app.theirs = promotion(app, clock, "mine"), promotion(app, clock, "hush")
        app.server = serve(database_url)
        yield app


def requests_about(subject, site, secret, pages):
    """Send every request that could name this campaign or what is in it. Yields each route and its answer."""
    api = site.server.client(secret)
    for route in GUARDED:
        method, path = route.split()
        kinds = {"campaigns": subject.id, "code-sets": subject.set, "wins": subject.win}
        named = next((value for kind, value in kinds.items() if f"/{kind}/{{id}}" in path), subject.use)
        path = re.sub(r"\{\w+\}", "pause", path.replace("{id}", named).replace("{drawing}", DRAWING))
        fields = {"code": subject.code, "user_id": "regular", "reference": "order-1", "reason": "a test"}
        if not is_page(route):
            bodies = [
                {"code": subject.code},
                {"user_id": "regular"},
                {"id": subject.set},
                {"reason": "a test"},
            ]
            for body in bodies if method != "GET" else [None]:
                query = {"user_id": "regular", "reference": "order-1"}
                yield route, api.request(method, path, params=query, json=body)
        elif pages and method == "GET":
            yield route, pages.get(path, follow_redirects=True)
        elif pages:
            for sought in (subject.code, subject.player, subject.win, "regular"):
                form = fields | {"id": subject.set, "text": sought, "csrf": pages.csrf}
                yield route, pages.post(path, data=form, follow_redirects=True)


def client_of(site, role, campaigns):
    secret = site.keys.create(role, campaigns=campaigns).secret
    return secret, None if role == "draw" else sign_in(site.server, secret)


def test_another_campaign_is_answered_as_if_it_were_not_there(site):
    theirs = site.theirs
    unknown = theirs.code[:-2] + ("00" if theirs.code[-2:] != "00" else "11")
    absent = SimpleNamespace(
        id="absent9",
        set="absent9-codes",
        win=theirs.win.replace("hush", "absent9"),
        code=unknown,
        use="0",
        player="absent9-player",
    )
    before = site.campaigns.get("hush"), site.code_sets.get(theirs.set), site.wins.page("hush")

    def comparable(answer, subject):
        text = FRESH_ON_EACH_PAGE.sub("", answer.text)
        return answer.status_code, text.replace(subject.code, "CODE").replace(subject.id, "ID")

    for role in LIMITABLE_ROLES:
        client = client_of(site, role, ["mine"])
        pairs = zip(requests_about(theirs, site, *client), requests_about(absent, site, *client), strict=True)
        for (route, of_theirs), (_, of_none) in pairs:
            assert of_theirs.status_code == of_none.status_code < 500, (role, route)
            if of_theirs.status_code != 200:
                assert comparable(of_theirs, theirs) == comparable(of_none, absent), (role, route)
            assert "hush voucher" not in of_theirs.text, (role, route)
            assert "hush" not in of_none.text and theirs.code not in of_none.text, (role, route)
    assert before == (site.campaigns.get("hush"), site.code_sets.get(theirs.set), site.wins.page("hush"))


def test_own_campaign_shows_nothing_of_another_and_a_marketer_no_code_or_player(site):
    ours, served = site.ours, set()
    for role in ("read", "fulfil", "support", "draw", "marketer"):
        for route, answer in requests_about(ours, site, *client_of(site, role, ["mine"])):
            assert answer.status_code < 500 and "hush" not in answer.text, (role, route)
            if role == "marketer" and not route.endswith("/upload"):  # that quotes what it was sent
                assert not re.search(f"{ours.code}|{ours.player}|regular", answer.text), route
            if role == "fulfil":
                assert ours.code not in answer.text or route.startswith("POST /console/wins"), route
            if answer.status_code == 200 and "mine" in answer.text:
                served.add(f"{role} {route}")
    assert served >= {
        "marketer GET /v1/campaigns",
        "marketer GET /v1/campaigns/{id}/drawings/{drawing}",
        "marketer GET /console/campaigns/{id}/edit",
        "marketer GET /console/code-sets",
        "marketer GET /console/code-sets/{id}",
        "support POST /v1/codes/history",
        "support POST /v1/players/show",
        "support POST /console/code-uses",
        "fulfil GET /v1/wins/{id}",
        "draw GET /v1/campaigns/{id}/draws",
    }


def test_limited_draw_key_draws_in_its_campaign_and_its_rehearsal_alone(sqlite_url, serve):
    with Fairdraw(sqlite_url) as app:
        for name in ("mine", "hush"):
            apply(app, id=name)
        app.campaigns.copy("mine", "mine-rehearsal", rehearsal=True)
        client = serve(sqlite_url).client(app.keys.create("draw", campaigns=["mine"]).secret)
        for player in "abc":  # the later ones take the fast way
            assert draw(client, "mine", player).status_code == 200
            assert draw(client, "mine-rehearsal", player).status_code == 200
            assert refusal(draw(client, "hush", player)) == (404, "not_found")
        assert app.campaigns.get("hush").draws == 0


def test_limited_caller_takes_up_no_other_campaign_or_set_and_a_shared_set_is_not_theirs(app):
    caller = Caller("k1", campaigns=("mine",))
    apply(app, prize(code_set="secret"), id="hush", code_sets=[{"id": "secret"}])
    for attempt in (app.campaigns.apply, app.campaigns.dry_run):
        for wanted, cause in [
            (rules(id="hush"), "not one of your campaigns"),
            (rules(id="absent9"), "not one of your campaigns"),
            (rules(prize(code_set="secret"), id="mine"), '"secret" is taken'),
            (rules(id="mine", exchanges=[{"code_set": "secret", "chances": 1}]), '"secret" is taken'),
        ]:
            with pytest.raises(InvalidDocument, match=cause):
                attempt(wanted, caller=caller)

    app.campaigns.apply(rules(prize(code_set="own"), id="mine", code_sets=[{"id": "own"}]), caller=caller)
    apply(app, prize(code_set="secret"), id="mine")  # an admin shares the set
    app.campaigns.apply(rules(prize(code_set="secret", odds="5%"), id="mine"), caller=caller)
    assert own_sets(app.databases, ("mine",)) == ("own",)

    def redated(set_id):
        return rules(prize(code_set=set_id), id="mine", code_sets=[{"id": set_id, "expires": "2099-01-01"}])

    with pytest.raises(InvalidDocument, match='"secret" is shared') as refused:
        app.campaigns.dry_run(redated("secret"), caller=caller)
    assert "hush" not in str(refused.value)
    assert app.campaigns.apply(redated("own"), caller=caller).redated


def test_limit_warns_of_a_campaign_until_it_exists(app):
    apply(app, id="mine")
    limit = {"role": "read", "campaigns": ["mine", "typo"]}
    key = app.keys.create(**limit)
    ann = app.staff.invite("ann@example.com", **limit)
    for holder in (key, ann, app.staff.change(ann.id, **limit), *app.keys.list(), *app.staff.list()):
        [warning] = holder.warnings
        assert '"typo", which does not exist' in warning

    apply(app, id="typo")
    assert [each.warnings for each in (*app.keys.list(), *app.staff.list())] == [(), ()]


def test_limit_never_covers_a_real_campaign_with_the_id_of_a_rehearsal(app):
    apply(app, id="old-rehearsal")
    ann = app.staff.invite("ann@example.com", "read", campaigns=["old", "old-rehearsal", "hers"])
    for limit_someone in (
        partial(app.keys.create, "read"),
        partial(app.staff.invite, "bo@example.com", "read"),
        partial(app.staff.change, ann.id, "read"),
    ):
        with pytest.raises(InvalidRequest, match='also cover "old-rehearsal"'):
            limit_someone(campaigns=["old"])
    apply(app, id="old-rehearsal", name="It can still be edited")

    key = app.keys.create("read", campaigns=["its"])
    for holder, campaign_id in [(ann, "hers-rehearsal"), (key, "its-rehearsal")]:
        with pytest.raises(InvalidDocument, match=f"the limit of {holder.id} would cover"):
            apply(app, id=campaign_id)
    apply(app, id="hers-rehearsal", rehearsal=True)
    app.keys.revoke(key.id)
    apply(app, id="its-rehearsal")


def test_word_of_another_set_is_neither_named_nor_taken_over(app):
    for set_id in ("own", "secret"):
        app.code_sets.create(set_id, source="imported", alphabet="alphanumeric")
    app.codes.void(app.codes.add("secret", "WELCOME10").code)

    with pytest.raises(InvalidDocument, match="exists in another set"):
        app.codes.add("own", "WELCOME10", reuse=True, caller=Caller("k1", None, ("own",), ("mine",)))


@pytest.mark.parametrize(
    ("role", "campaigns"),
    [("admin", ["a"]), ("redeem", ["a"]), ("read", []), ("read", ["a b"]), ("read", "ab")],
)
def test_limit_that_cannot_hold_is_refused(migrated_sqlite_url, role, campaigns):
    with Fairdraw(migrated_sqlite_url) as app, pytest.raises(InvalidRequest, match="campaigns"):
        app.keys.create(role, campaigns=campaigns)
