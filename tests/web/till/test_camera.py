"""Chromium's fake camera is real to the page. Linux has no BarcodeDetector, so a stand-in reports `inView`."""

import pytest
from playwright.sync_api import expect

from tests.web.conftest import BROWSERS, launch
from tests.web.till.staff import Operator, new_code

DETECTOR = """
window.inView = [];
window.looks = 0;
window.BarcodeDetector = class {
  static getSupportedFormats = async () => ["qr_code"];
  async detect(video) {
    looks++;
    return video.videoWidth ? inView.map((rawValue) => ({ rawValue })) : [];
  }
};
"""
FRAME_MS = 150


@pytest.fixture(scope="module")
def browser(browser):
    """The whole browser, since the headless shell cannot grant the camera."""
    flags = ("--use-fake-device-for-media-stream", "--deny-permission-prompts")
    with launch(browser.browser_type, BROWSERS, *flags) as whole:
        yield whole


@pytest.fixture
def till(visit):
    till = Operator(visit, DETECTOR, permissions=["camera"])
    till["camera"].click()
    expect(till["view"]).to_be_visible()
    return till


def hold_up(till, *codes, frames=2):
    until = till.page.evaluate("codes => { inView = codes; return looks; }", list(codes)) + frames
    for _ in range(1000):
        if till.page.evaluate("looks") >= until:
            return
        till.wait(FRAME_MS)
    pytest.fail("the camera's frames are not read")


def test_camera_checks_a_code_once_and_stops_when_told(till, shop):
    code = new_code(shop)

    hold_up(till, code)
    till.says("Valid")
    till.press("r", "Redeemed")
    hold_up(till, code)
    assert till.checked == [code]

    track = till["view"].evaluate_handle("view => view.srcObject.getTracks()[0]")
    till["camera"].click()
    assert track.evaluate("track => track.readyState") == "ended"


def test_ticket_that_stays_in_view_counts_once_and_one_that_comes_back_is_refused(till, shop):
    ticket, other = new_code(shop), new_code(shop)
    till.open_gate("North")

    hold_up(till, ticket, other)
    expect(till["camera-note"]).to_contain_text("one at a time")
    hold_up(till, ticket)
    till.says("Admit")
    hold_up(till, frames=5)  # a blur
    hold_up(till, ticket, frames=25)
    assert len(till.changes) == 1

    hold_up(till, frames=22)
    hold_up(till, ticket)
    till.says("Already used")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (DETECTOR, "Permission to use the camera was denied"),
        ("delete window.BarcodeDetector", "cannot read codes"),
        ("Object.defineProperty(window, 'isSecureContext', { value: false })", "over HTTPS"),
    ],
    ids=["denied", "no detector", "not secure"],
)
def test_camera_says_why_it_cannot_start(visit, script, words):
    till = Operator(visit, script)

    till["camera"].click()

    expect(till["camera-note"]).to_contain_text(words)
    expect(till["view"]).to_be_hidden()
