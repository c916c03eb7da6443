from fairdraw.access.actions import LOCAL
from fairdraw.codes.browsing import history_at, locate, shortage_of, words_of


def test_words_are_told_from_imported_codes_and_lead_to_their_history(app, tmp_path):
    app.code_sets.create("promo", source="imported", alphabet="alphanumeric", uses=3)
    assert words_of(app.databases, "promo") == ([], 0)
    assert shortage_of(app.databases, "promo") == "empty"
    app.codes.add("promo", "welcome10")
    (tmp_path / "codes.txt").write_text("123456789012\n")
    app.code_sets.import_file("promo", tmp_path / "codes.txt")
    assert shortage_of(app.databases, "promo") is None
    app.code_sets.activate("promo")
    app.codes.add("promo", "SPRING")
    app.codes.void("SPRING")
    app.codes.redeem("WELCOME10")

    spring, welcome = words_of(app.databases, "promo").latest

    assert (spring.code.text, spring.state) == ("SPRING", "voided")
    assert welcome == (locate(app.databases, "we1come-10", LOCAL), "issued", 2)
    assert history_at(app.databases, welcome.code.row, None) == app.codes.history("WELCOME10")
    assert history_at(app.databases, spring.code.row + 1, None) is None
