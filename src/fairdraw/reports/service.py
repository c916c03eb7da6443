"""Reports and the export of redemptions, for every way in."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from fairdraw.access.actions import LOCAL, Caller, record, record_alone
from fairdraw.access.limits import is_within
from fairdraw.campaigns.records import load_campaign
from fairdraw.campaigns.versions import load_rules
from fairdraw.codes.sets import load_set
from fairdraw.errors import Busy, InvalidRequest, NotFound, StillCounting, UnreadableCampaign
from fairdraw.files.sheets import Output, SheetFormat, write_sheet
from fairdraw.reports import redemptions, tallies
from fairdraw.reports.export import By, check_table, write_report
from fairdraw.reports.tallies import Step, Stride
from fairdraw.reports.views import Report, report_of
from fairdraw.storage import Storage, Tx
from fairdraw.storage.databases import Databases

OnProgress = Callable[[int], None]  # told the percentage that has been counted

_STRIDE = Stride()
# Counting without a rest takes a core from the draws, and keeps SQLite from emptying its write-ahead log.
STEPS_BESIDE_DRAWS_MAX = 25


class Reports:
    def __init__(self, databases: Databases, stride: Stride = _STRIDE) -> None:
        self._databases = databases
        self._stride = stride

    def get(
        self, campaign_id: str, *, wait_seconds: float | None = None, progress: OnProgress | None = None
    ) -> Report:
        """A campaign's figures, all as of one instant.

        It first counts what has not been counted yet. Past `wait_seconds` it raises StillCounting, and keeps its work.
        With much to count while draws come in, it does so sooner, which leaves the rest to a server's paced job.
        """
        storage = self._databases.of_campaign(campaign_id)
        began = time.monotonic()
        first_length = None
        while True:
            step, report = storage.report(partial(self._step_and_report, campaign_id, progress))
            if report:
                if step.rows >= tallies.BACKLOG_ROWS and not storage.is_older:
                    with suppress(Busy):  # storing only saves the next one some work
                        tallies.store(storage, step)
                return report
            tallies.store(storage, step)
            if progress:
                progress(step.percent)
            first_length = first_length or step.log_length
            is_busy = step.log_length > first_length
            is_long = step.log_length - step.position > STEPS_BESIDE_DRAWS_MAX * self._stride.positions
            if wait_seconds is not None and (
                time.monotonic() - began >= wait_seconds or (is_busy and is_long)
            ):
                raise StillCounting(step.percent)

    def _step_and_report(
        self, campaign_id: str, progress: OnProgress | None, tx: Tx
    ) -> tuple[Step, Report | None]:
        step = tallies.advance(tx, tallies.begin(tx, campaign_id), self._stride)
        # Storing a step would migrate an older database, so there one snapshot is counted to its end.
        while tx.storage.is_older and not step.is_current:
            if progress:
                progress(step.percent)
            tallies.advance(tx, step, self._stride)
        if not step.is_current:
            return step, None
        return step, report_of(tx, step.number, step.rules, step.tally)

    def export(
        self,
        campaign_id: str,
        output: Output,
        *,
        format: SheetFormat | None = None,
        by: By | None = None,
        bom: bool = False,
    ) -> None:
        """Write a report to a path or a binary stream: all its tables, or the one `by` names."""
        check_table(by)
        write_report(self.get(campaign_id), output, format, by, bom)

    def recount(self, campaign_id: str, *, caller: Caller = LOCAL) -> None:
        """Throw away what has been counted, so that the next report starts from the stored rows."""

        def work(tx: Tx) -> None:
            tallies.discard(campaign_id, tx)
            record(tx, caller, "report.recount", campaign_id)

        self._databases.of_campaign(campaign_id).write(work)

    def catch_up(self, storage: Storage, campaign_id: str) -> bool:
        """Take one step, and say whether more is left. A server does this for the campaigns that are behind."""
        try:
            step = storage.report(
                lambda tx: tallies.advance(tx, tallies.begin(tx, campaign_id), self._stride)
            )
        except (UnreadableCampaign, NotFound):  # it is a newer server's to count, or has just been deleted
            return False
        tallies.store(storage, step)
        return not step.is_current

    def export_redemptions(
        self,
        output: Output,
        *,
        campaign_id: str | None = None,
        set_id: str | None = None,
        format: SheetFormat | None = None,
        bom: bool = False,
        with_codes: bool = True,
        with_people: bool = True,
        caller: Caller = LOCAL,
    ) -> int:
        """Write the redemptions of a campaign's prizes, or of a code set, and record who asked. Returns how many."""
        reader = redemptions.Reader(with_codes, with_people, partial(is_within, caller.campaigns))
        if campaign_id is not None and set_id is None:
            storage = self._databases.of_campaign(campaign_id)
            campaign = storage.report(partial(load_campaign, campaign_id=campaign_id, lock=False))
            rules = storage.report(partial(load_rules, campaign=campaign))
            rehearsal = rules.rehearsal
            rows = redemptions.of_campaign(storage, campaign.number, campaign.log_length, rules.zone, reader)
            record_alone(storage, caller, "campaign.export_redemptions", campaign_id)
        elif set_id is not None and campaign_id is None:
            storage = self._databases.of_set(set_id)
            code_set = storage.report(partial(load_set, set_id=set_id, lock=False))
            rehearsal = code_set.rehearsal is not None
            rows = redemptions.of_set(storage, code_set.number, code_set.zone, reader)
            record_alone(storage, caller, "code_set.export_redemptions", set_id)
        else:
            raise InvalidRequest("name either a campaign or a code set, whose redemptions to export")
        return write_sheet(output, reader.header, rows, format, bom=bom, rehearsal=rehearsal)
