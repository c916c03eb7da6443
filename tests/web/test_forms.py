"""A form acts once and ends in a redirect, and what was typed outlasts its session."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from playwright.sync_api import expect

from fairdraw.access import submissions
from fairdraw.access.submissions import Answer, Submission
from fairdraw.web.session import COOKIE
from tests.api.shop import Shop, new_id
from tests.support.campaigns import sql
from tests.web.browsing import assert_sound
from tests.web.signing_in import sign_in, sign_in_as_new

SECRET = re.compile(r"fd_k\w+_[0-9a-f]{64}")


def send(client, path, fields, once="a"):
    form = {"csrf": client.csrf, "once": once, **fields}
    return client.post(path, data=form, headers={"Referer": f"http://shop.example{path}"})


def keys_named(shop, name):
    return [key for key in shop.keys.list() if key.name == name]


def test_form_sent_to_two_servers_at_once_acts_once(database_url, serve):
    with Shop(database_url) as shop:
        first = sign_in(serve(database_url), shop.secrets["admin"])
        second = serve(database_url).client()
        second.cookies.update(first.cookies)
        second.csrf = first.csrf
        create = partial(send, path="/console/keys", fields={"role": "admin", "name": "twice"})

        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(create, [first, second] * 4))

        [(status, address)] = {(each.status_code, each.headers["location"]) for each in answers}
        [key] = keys_named(shop, "twice")
        secret = SECRET.search(second.get(address).text)[0]
        assert status == 303 and secret.startswith(f"fd_{key.id}_")
        assert not SECRET.search(sign_in(serve(database_url), secret).get(address).text)
        assert secret[-20:].encode() not in sql(shop, "SELECT answer FROM submissions")[0][0]

        create(first, once="b")
        assert len(keys_named(shop, "twice")) == 2


def test_kept_page_ends_with_the_role_that_saw_it(shop):
    admin, name = sign_in_as_new(shop, "admin"), new_id()
    kept = send(admin, "/console/keys", {"role": "admin", "name": name}).headers["location"]
    elsewhere = kept.replace("/keys", "/account")
    assert SECRET.search(admin.get(elsewhere).text)

    shop.staff.change(re.search(r'name="sender" content="(\w+)"', admin.get(kept).text)[1], "read")

    assert admin.get(kept).status_code == 403
    assert not SECRET.search(admin.get(elsewhere).text)


def test_form_on_a_kept_page_acts_again_each_time_that_page_is_shown(shop):
    admin, name = sign_in(shop.server, shop.secrets["admin"]), new_id()
    kept = send(admin, "/console/keys", {"role": "nonsense"}).headers["location"]

    for _ in range(2):
        once = re.search(r'name="once" value="(\w+)"', admin.get(kept).text)[1]
        for _ in range(2):
            send(admin, "/console/keys", {"role": "read", "name": name}, once)

    assert len(keys_named(shop, name)) == 2


def test_repeat_that_outlasts_its_answer_is_refused(shop):
    admin, name = sign_in(shop.server, shop.secrets["admin"]), new_id()
    create = partial(send, admin, "/console/keys", {"role": "read", "name": name})
    answer_id = create().headers["location"].partition("answer=")[2]
    sql(shop, f"UPDATE submissions SET at_ms = at_ms - {submissions.KEPT_MS} WHERE id = '{answer_id}'")

    assert "was sent some time ago" in create().text
    assert len(keys_named(shop, name)) == 1


def test_session_keeps_only_its_latest_answers_and_for_an_hour(app, clock):
    sent = [Submission.of("token", "/console", b"%d" % n) for n in range(submissions.PER_SESSION_MAX + 1)]
    answer = Answer(200, {}, b"page")

    def take(submission, tx):
        assert submission.claim(tx) and not submission.claim(tx)
        submission.keep(submission.pack(answer), tx)

    for submission in sent:
        app.storage.write(partial(take, submission))
        clock.advance(seconds=1)

    assert [app.storage.read(each.answer) for each in sent[:2]] == [None, answer]
    clock.advance(hours=1)
    assert app.storage.read(sent[-1].answer) is None


def test_reload_and_back_send_nothing_again(visit, shop):
    name, page = new_id(), visit("/console/keys", "admin")
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    page.locator("[name=name]").fill(name)
    with page.expect_event("load"):
        page.keyboard.press("Enter")
    secret = SECRET.search(page.content())[0]

    page.reload()
    assert secret in page.content()
    page.go_back()
    page.go_forward()

    assert len(posts) == len(keys_named(shop, name)) == 1


def test_form_that_met_an_ended_session_is_offered_to_its_sender_alone(visit, shop):
    def type_after_the_end(set_id):
        page.context.clear_cookies()
        page.locator("[name=id]").fill(set_id)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Your session has ended")).to_be_visible()

    def sign_in_with(key):
        page.evaluate("key => { location.hash = `key=${key}` }", key)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.wait_for_load_state()

    kept, page = new_id(), visit("/console/code-sets", "admin", phone=True)
    type_after_the_end(kept)
    page.reload()
    sign_in_with(shop.secrets["admin"])
    expect(page.locator("#unsent")).to_contain_text("“Create set” was not sent")
    assert_sound(page)
    page.get_by_role("button", name="Send it now").click()
    expect(page).to_have_url(f"/console/code-sets/{kept}")
    expect(page.locator("#unsent")).to_have_count(0)

    page.goto("/console/code-sets")
    type_after_the_end(new_id())
    sign_in_with(shop.keys.create("admin").secret)
    expect(page.locator("#unsent")).to_have_count(0)

    theirs = sign_in(shop.server, shop.secrets["admin"]).cookies[COOKIE]  # as if from another tab
    page.context.add_cookies([{"name": COOKIE, "value": theirs, "url": page.url.partition("/console")[0]}])
    page.locator("[name=id]").fill(new_id())
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("its form was not sent")
    expect(page.locator("#unsent")).to_have_count(0)
