import pytest

from fairdraw.codes.images import draw_image
from fairdraw.errors import InvalidRequest
from tests.support.scanner import scan


@pytest.mark.parametrize("format", ["svg", "png"])
@pytest.mark.parametrize("kind", ["qr", "code128"])
@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (" ４８２１-0937 5516", "482109375516"),
        ("0073019", "0073019"),
        ("Gift-<b>&99 12345", "Gift-<b>&99 12345"),
    ],
)
def test_image_scans_as_the_normalised_code(typed, text, kind, format):
    assert scan(draw_image(typed, kind, format)) == (kind, text)


def test_code128_keeps_every_leading_pair_of_digits():
    for code in (f"{pair:02}{tail}" for pair in range(100) for tail in ("9900129999", "995")):
        assert scan(draw_image(code, "code128", "png")) == ("code128", code)


def test_other_scripts_fit_qr_but_not_code128():
    assert scan(draw_image("礼券-é1", "qr", "png")) == ("qr", "礼券-é1")
    with pytest.raises(InvalidRequest, match="use the kind qr"):
        draw_image("礼券-é1", "code128")


@pytest.mark.parametrize("typed", ["", "a\x00b", "1" * 257])
def test_what_is_no_code_is_refused(typed):
    with pytest.raises(InvalidRequest):
        draw_image(typed)
