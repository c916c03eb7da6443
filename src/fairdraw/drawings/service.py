"""What an operator does with drawings, as `Fairdraw.drawings`."""

import builtins
import os
from pathlib import Path
from threading import Event
from typing import Any

from msgspec.structs import replace

from fairdraw.access.actions import LOCAL, Caller
from fairdraw.campaigns.records import load_campaign
from fairdraw.codes.pool import Pool
from fairdraw.drawings import picking, sealing
from fairdraw.drawings.entrants import list_entrants
from fairdraw.drawings.importing.job import EntrantImport
from fairdraw.drawings.importing.options import EntrantsReport, Options
from fairdraw.drawings.proof_file import write_proof
from fairdraw.drawings.records import StoredDrawing, load_drawing, load_drawings
from fairdraw.drawings.relays import Relays
from fairdraw.drawings.views import DrawingView, view_of
from fairdraw.drawings.warnings import result_warnings
from fairdraw.errors import NotOpen
from fairdraw.files.importing.progress import Preview, Progress
from fairdraw.rules import beacon
from fairdraw.storage import Storage, Tx
from fairdraw.storage.databases import Databases
from fairdraw.values.times import format_moment, from_ms


class Drawings:
    """Sealing and drawing are safe to repeat, from any number of processes: each has one possible result."""

    def __init__(self, databases: Databases, pool: Pool | None, relays: Relays) -> None:
        self._databases = databases
        self._pool = pool
        self.relays = relays

    def get(self, campaign_id: str, id: str, *, count: bool = True) -> DrawingView:
        """The drawing as it stands. While it is open, counting its entrants reads each of its draws."""
        storage = self._databases.of_campaign(campaign_id)

        def read(tx: Tx) -> tuple[StoredDrawing, DrawingView]:
            stored = load_drawing(tx, campaign_id, id, lock=False)
            return stored, _warned_view(tx, stored)

        stored, view = storage.read(read)
        if stored.seal or not count:
            return view
        entrants = tickets = 0
        for page in list_entrants(storage, stored):
            entrants += page.entrants
            tickets += page.tickets
        return replace(view, entrants=entrants, tickets=tickets)

    def seal(self, campaign_id: str, id: str, *, caller: Caller = LOCAL) -> DrawingView:
        """End the entries and log their digest, which must then be published before the round."""
        sealing.seal(self._databases.of_campaign(campaign_id), campaign_id, id, caller)
        return self.get(campaign_id, id)

    def draw(
        self, campaign_id: str, id: str, signature: str | None = None, *, caller: Caller = LOCAL
    ) -> DrawingView:
        """Pick the winners and reserves, by the signature of the drawing's round. With none, ask the relays."""
        storage = self._databases.of_campaign(campaign_id)
        stored = self.load(campaign_id, id)
        if signature is None:
            signature = stored.signature or self._ask_relays(storage, stored)
        picking.draw(storage, self._pool, stored, signature, caller)
        return self.get(campaign_id, id)

    def import_file(
        self,
        campaign_id: str,
        id: str,
        path: str | Path,
        *,
        dry_run: bool = False,
        progress: Progress | None = None,
        stop: Event | None = None,
        caller: Caller = LOCAL,
        **options: Any,
    ) -> EntrantsReport:
        """Check a whole file of entrants, then store its new entries. `options` are those of `drawing import`."""
        storage = self._databases.of_campaign(campaign_id)
        chosen = Options(dry_run=dry_run, **options)
        return EntrantImport(storage, campaign_id, id, Path(path), chosen, progress, stop).run(caller)

    def preview_import(
        self, campaign_id: str, id: str, path: str | Path, **options: Any
    ) -> Preview[EntrantsReport]:
        """How a file would be read and what storing it would do, even if it would be refused."""
        storage = self._databases.of_campaign(campaign_id)
        return EntrantImport(storage, campaign_id, id, Path(path), Options(**options)).preview()

    def export(self, campaign_id: str, id: str, output: str | os.PathLike[str]) -> DrawingView:
        """Write a sealed drawing's proof file; gzipped if its name ends in .gz."""
        stored = self.load(campaign_id, id)
        picking.require_sealed(stored)
        write_proof(self._databases.of_campaign(campaign_id), stored, output)
        return self.get(campaign_id, id)

    def list(self, campaign_id: str) -> builtins.list[DrawingView]:
        """All of a campaign's drawings. Those that are open have no counts here."""

        def read(tx: Tx) -> list[DrawingView]:
            campaign = load_campaign(tx, campaign_id, lock=False)
            return [_warned_view(tx, stored) for stored in load_drawings(tx, campaign)]

        return self._databases.of_campaign(campaign_id).read(read)

    def _ask_relays(self, storage: Storage, stored: StoredDrawing) -> str:
        sealing.require_unclosed(stored)
        terms, _ = picking.require_sealed(stored)
        due_ms = beacon.due_ms(terms.round)
        if storage.read(lambda tx: tx.now_ms()) < due_ms:
            due = from_ms(due_ms, stored.rules.zone)
            raise NotOpen(
                f"round {terms.round} is not due until {format_moment(due)}; draw then",
                state="sealed",
                round_due=due.isoformat(),
            )
        return self.relays.signature_of(terms.round)

    def load(self, campaign_id: str, id: str) -> StoredDrawing:
        storage = self._databases.of_campaign(campaign_id)
        return storage.read(lambda tx: load_drawing(tx, campaign_id, id, lock=False))


def _warned_view(tx: Tx, stored: StoredDrawing) -> DrawingView:
    view = view_of(tx, stored)
    return replace(view, warnings=list(result_warnings(tx, view)))
