"""What the keyless routes give away, and what they cost."""

import asyncio
import gzip
import re

import pytest

from fairdraw.audit.verify import verify_audit
from fairdraw.draws.messages import draw_request
from fairdraw.errors import Busy
from fairdraw.web.lane import Lane
from fairdraw.web.proof.files import KeptFiles
from tests.support import beacon
from tests.support.campaigns import commit_requests, draw_batch, players, prize
from tests.support.daemon import wait_until
from tests.web.proof.hosting import FAR_OFF, alias, draw, launch, seal

JSON = {"accept": "application/json"}
NOBODY = "0" * 32


def test_the_public_gets_facts_and_files_but_no_secret_before_its_time(
    app, clock, serve, database_url, tmp_path
):
    prizes = [
        prize(code_set="mugs", metadata={"sku": "HUSH"}),
        {"id": "phone", "moments": ["2998-07-06T05:04:03Z"]},
    ]
    launch(app, clock, "own", public_proof=False, drawings=[beacon.drawing()])
    drawings = [beacon.drawing(reserves=1), beacon.drawing(id="later", closes=FAR_OFF)]
    launch(
        app,
        clock,
        "spring",
        *prizes,
        code_sets=[{"id": "mugs"}],
        drawings=drawings[:1],
        when_blocked="no_prize",
        ends=FAR_OFF,
    )
    launch(app, clock, "open", drawings=drawings)
    won = [app.draw("spring", user) for user in ("ann@mail", "ann@mail", "bob@mail")]
    bot = draw_request("spring", "bot@mail", None)
    bot.blocked = True
    commit_requests(app, [bot])
    for campaign in ("own", "spring", "open"):
        seal(app, clock, campaign)
    app.drawings.export("spring", "grand", tmp_path / "sealed.jsonl")
    drawn = draw(app, clock, "spring")
    ann = alias(app, "spring", "ann@mail")
    assert alias(app, "own", "ann@mail") is None
    anyone = serve(database_url).client()
    actions = app.actions()

    def look_up(user):
        return anyone.get("/proof/spring/player", params={"alias": alias(app, "spring", user)})

    unknown = anyone.get("/proof/none")
    assert unknown.status_code == 404 and "fairdraw" not in unknown.text
    for path in (
        *("own", f"own/player?alias={ann}", "own/drawings/grand", "own/drawings/grand/sealed.jsonl.gz"),
        *("spring/audit.jsonl.gz", "spring/drawings/none", "spring?page=2", "spring/drawings/%00"),
        *("open/drawings/grand/drawn.jsonl.gz", "open/drawings/later/sealed.jsonl.gz"),
        "open/drawings/later/open.jsonl.gz",
    ):
        answer = anyone.get(f"/proof/{path}")
        assert (answer.status_code, answer.text) == (404, unknown.text), path
    assert anyone.get("/proof/own", headers=JSON).text == anyone.get("/proof/none", headers=JSON).text
    for query in ("alias=ann", f"alias={ann}%0a", f"alias={ann}&before={2**63}", f"alias={ann}&before=0"):
        assert anyone.get(f"/proof/spring/player?{query}", headers=JSON).status_code == 400

    page = anyone.get("/proof/spring").text
    assert all(fact in page for fact in (drawn.digest, drawn.signature, drawn.winners[0].alias))
    view = look_up("ann@mail").json()
    assert view["tickets"] == {"grand": 2} and len(view["places"]) == 1
    assert [each["receipt"] for each in view["draws"]] == [won[1].receipt, won[0].receipt]
    assert look_up("bot@mail").json()["draws"][0]["blocked"] is None
    seed = app.storage.read(lambda tx: app.seeds.seed_of(tx, 2)).hex()
    for text in (page, anyone.get("/proof/spring/drawings/grand").text, look_up("ann@mail").text):
        assert not any(secret in text for secret in ("@mail", won[0].code, "HUSH", "2998", seed))

    early = anyone.get("/proof/spring/drawings/grand/sealed.jsonl.gz")
    assert gzip.decompress(early.content) == (tmp_path / "sealed.jsonl").read_bytes()
    assert early.headers["cache-control"] == "max-age=3600, public"
    (tmp_path / "proof").write_bytes(anyone.get("/proof/spring/drawings/grand/drawn.jsonl.gz").content)
    assert verify_audit(tmp_path / "proof", digest=drawn.digest).winners[0].alias == drawn.winners[0].alias
    assert app.actions() == actions

    app.campaigns.close("spring")
    wait_until(lambda: anyone.head("/proof/spring/audit.jsonl.gz").status_code == 200, "the close")
    assert seed in anyone.get("/proof/spring").text
    assert look_up("bot@mail").json()["draws"][0]["blocked"] is True
    (tmp_path / "audit").write_bytes(anyone.get("/proof/spring/audit.jsonl.gz").content)
    assert verify_audit(tmp_path / "audit").draws == 4


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_long_lists_are_paged_and_a_flood_is_refused(app, clock, serve, database_url):
    weeks = [beacon.drawing(id=f"week{number}", closes=FAR_OFF) for number in range(11)]
    big = beacon.drawing({"id": "car", "count": 500}, reserves=1)
    launch(app, clock, "spring", drawings=[big, *weeks], guards={"requests_per_user": 8})
    draw_batch(app, players(501))
    seal(app, clock, "spring")
    drawn = draw(app, clock, "spring")
    anyone = serve(database_url).client()

    def listed(path, attribute):
        return re.findall(f'data-{attribute}="(\\w+)"', anyone.get(f"/proof/spring{path}").text)

    order = [each.alias for each in (*drawn.winners, *drawn.reserves)]
    assert listed("", "alias") == order[:20]
    assert listed("/drawings/grand", "alias") + listed("/drawings/grand?page=2", "alias") == order
    assert listed("?page=2", "drawing") == ["week9", "week10"]
    view = anyone.get("/proof/spring/player", params={"alias": order[-1]}).json()
    assert view["tickets"] == {each["id"]: 1 for each in (big, *weeks)}
    assert view["places"] == [{"drawing": "grand", "place": 501, "standing": "reserve", "prize": None}]

    assert {anyone.get("/proof/spring").status_code for _ in range(20)} == {200}
    answers = [anyone.get("/proof/spring/player", params={"alias": NOBODY}) for _ in range(9)]
    assert [answer.status_code for answer in answers] == [200] * 8 + [429]
    assert "retry-after" in answers[-1].headers


def test_a_file_is_built_once_for_all_who_ask_and_the_oldest_makes_room():
    built = []

    async def ask(files, key):
        def write(path):
            built.append(key)
            path.write_text(key)

        return (await files.path_of(key, write)).read_text()

    async def scenario():
        files = KeptFiles(files_max=2)
        leaver = asyncio.create_task(ask(files, "a"))
        await asyncio.sleep(0)
        leaver.cancel()
        assert await asyncio.gather(*(ask(files, key) for key in "aabab")) == list("aabab")
        for key in "acab":
            await ask(files, key)

    asyncio.run(scenario())
    assert built == list("abcb")


def test_a_lane_refuses_those_who_would_wait_too_long_or_in_too_great_a_number():
    async def enter(lane):
        async with lane.turn():
            return "in"

    async def scenario():
        lane = Lane(waiting_max=1, wait_s=0.01)
        async with lane.turn():
            slow, surplus = await asyncio.gather(enter(lane), enter(lane), return_exceptions=True)
        assert isinstance(slow, Busy) and "taking long" in str(slow)
        assert isinstance(surplus, Busy) and "too many" in str(surplus)
        assert await enter(lane) == "in"

    asyncio.run(scenario())
