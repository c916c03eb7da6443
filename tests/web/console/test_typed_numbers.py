import pytest

from fairdraw.web.console.own_words import own_words
from fairdraw.web.console.typed_numbers import plain_number
from tests.api.shop import new_id
from tests.web.signing_in import sign_in

READ = {
    0: {
        "5,000": "5000",
        "5.000": "5000",
        "5 000": "5000",
        "5\u202f000": "5000",
        "5'000": "5000",
        "５，０００": "5000",
    },
    2: {
        "4,99": "4.99",
        ".5": "0.5",
        "5,000": "5000",
        "1.234,50": "1234.50",
        "1,00,000.5": "100000.5",
        "0,125": "0.125",
    },
    3: {"1.250": "1.250", "1.250.000": "1250000", "1 250,125": "1250.125"},
}


@pytest.mark.parametrize("places", READ)
def test_a_number_is_read_however_it_is_marked(places):
    assert {typed: plain_number(typed, places) for typed in READ[places]} == READ[places]


@pytest.mark.parametrize(
    "typed", ["4,99", "50,00", "1,000,00", "1,000.000,000", "5 00", "-5", "five", ",", ""]
)
def test_what_is_no_whole_number_is_left_for_its_field_to_refuse(typed):
    assert plain_number(typed) == typed


@pytest.mark.parametrize(
    ("typed", "places", "remedy"), [("5.000", 2, "5000 or 5$"), ("1,125", 3, "1125 or 1.1250$")]
)
def test_a_number_with_two_meanings_is_refused_with_both(typed, places, remedy):
    with pytest.raises(ValueError, match=remedy):
        plain_number(typed, places)


def test_own_words_leave_what_the_user_wrote():
    assert (
        own_words('"valid_from = prizes[0]" is not after valid_from')
        == '"valid_from = prizes[0]" is not after “Valid from”'
    )


def test_the_code_set_forms_read_numbers_so_too(shop):
    admin, id = sign_in(shop.server, shop.secrets["admin"]), new_id()

    def post(path, form):
        return admin.post(f"/console/code-sets{path}", data={"csrf": admin.csrf} | form)

    worth = {"worth.amount": "4,99", "worth.currency": "eur", "worth.min_spend": "1.000,00"}
    post("", {"id": id, "uses": "5,000"} | worth)
    post(f"/{id}/generate", {"count": "1,200"})
    assert "has two meanings" in post(f"/{id}/worth", worth | {"worth.amount": "5.000"}).text
    assert "write a number from 1 to 500,000" in post(f"/{id}/generate", {"count": "1,2"}).text

    made = shop.code_sets.get(id)
    assert (made.uses, made.counts["issued"]) == (5000, 1200)
    assert str(made.worth) == "4.99 EUR off, on orders from 1000.00 EUR"
