"""One player with something in every place that holds personal data, and ways to look for her."""

import io
import json

from fairdraw.access.actions import Caller
from fairdraw.players.handles import make_handle
from tests.support.beacon import DRAWING, drawing, launch, seal_and_draw
from tests.support.campaigns import CAMPAIGN, all_rows, prize, sql

ZELDA = 'zelda "100%" 春'
RETRIED = Caller("key", "k")


def holding(app, word):
    """The tables in which a word stands."""
    return {table for table, rows in all_rows(app).items() if word in str(rows)}


def exported(app, user_id, **options):
    output = io.BytesIO()
    app.export_player(user_id, output, **options)
    return json.loads(output.getvalue())


def enter(app, tmp_path, *user_ids):
    quoted = "".join('"{}"\n'.format(user_id.replace('"', '""')) for user_id in user_ids)
    (tmp_path / "post.csv").write_text(f"user_id\n{quoted}")
    app.drawings.import_file(CAMPAIGN, DRAWING, tmp_path / "post.csv")


def leave_traces(app, clock, tmp_path):
    """Each text has her name and is unlike the others. Nothing is owed to her afterwards."""
    mug = prize(code_set="mugs", claim_fields=["address"], stock=2)
    launch(app, clock, drawing(reserves=0), prizes=[mug], code_sets=[{"id": "mugs"}])
    app.grant(CAMPAIGN, ZELDA, "zelda-grant")
    sent, revoked, _lost = (app.draw(CAMPAIGN, ZELDA) for _ in range(3))
    app.wins.claim(sent.id, ZELDA, {"address": "zelda-address"})
    app.wins.fulfil(sent.id, note="zelda-note", caller=RETRIED)
    app.wins.revoke(revoked.id, "zelda-reason", caller=RETRIED)
    app.codes.redeem(sent.code, reference="zelda-at-the-till", idempotency_key="till")
    enter(app, tmp_path, ZELDA)
    [winner] = seal_and_draw(app, clock).winners
    app.wins.fulfil(winner.win, note="zelda-car")

    app.code_sets.create("tickets", uses=2)
    labels = {"reference": "zelda-booking", "metadata": {"name": "zelda-seat"}}
    [ticket] = app.codes.issue("tickets", user_id=ZELDA, **labels, idempotency_key="issue")
    app.codes.redeem(ticket, user_id=ZELDA, reference="zelda-order", idempotency_key="order")
    app.codes.void(ticket, reason="zelda-lost-it", caller=RETRIED)

    app.blocks.add("account", ZELDA, reason="zelda-block", caller=RETRIED)
    app.blocks.remove("account", ZELDA)
    reasons = json.dumps({"burst": "zelda-verdict"})
    sql(
        app, f"INSERT INTO suspects VALUES ('account:{ZELDA}', 'spring', 99, 1, 1, {clock()}, 0, '{reasons}')"
    )
    sql(app, f"INSERT INTO guard_hits VALUES ('{ZELDA}', 'device:zelda-phone', 'spring', {clock()})")
    make_handle(app.storage, ZELDA)
