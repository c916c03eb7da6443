import pytest

from fairdraw import Fairdraw
from fairdraw.audit.verify import verify_audit
from fairdraw.campaigns.seeds import Seeds
from fairdraw.errors import SetupError
from fairdraw.settings import load_settings
from tests.support.campaigns import CAMPAIGN, apply, sql

SECRET, OTHER = "correct horse battery staple 0123456", "another secret, and just as long 0123"


def opened(url, secret):
    return Fairdraw(url, settings=load_settings(secret=secret))


def test_a_sealed_seed_is_not_in_the_database_and_needs_its_secret(database_url, tmp_path):
    with opened(database_url, SECRET) as app:
        apply(app)
        [(number, stored)] = sql(app, "SELECT number, seed FROM campaigns")
        assert app.storage.read(lambda tx: app.seeds.seed_of(tx, number)) not in stored
        app.draw(CAMPAIGN, "ann")
    for secret, message in [(OTHER, "is not the secret"), (None, "are sealed; set FAIRDRAW_SECRET")]:
        with opened(database_url, secret) as app:
            for action in (lambda: app.draw(CAMPAIGN, "bob"), lambda: apply(app, id="autumn"), app.check):
                with pytest.raises(SetupError, match=message):
                    action()
    with opened(database_url, OTHER) as app:
        assert app.storage.write(lambda tx: app.seeds.reseal_all(tx, Seeds(SECRET))) == 1
        app.campaigns.close(CAMPAIGN)
        app.export_audit(CAMPAIGN, tmp_path / "audit.jsonl")
    assert verify_audit(tmp_path / "audit.jsonl").draws == 1
