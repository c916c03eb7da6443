"""The routes of the public proof. They need no key, and exist only for a campaign that says `public_proof = true`."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Annotated

from litestar import Response, Router, get
from litestar.params import QueryParameter
from msgspec.structs import replace

from fairdraw.api.downloads import GZIP_TYPE, attachment
from fairdraw.api.framework import as_refusal, problem_response
from fairdraw.api.routes.base import PUBLIC, AnyRequest, PathId, ThisWorker, response_from
from fairdraw.audit.lookup import AliasRequest, AliasView, Lookups
from fairdraw.campaigns.campaign_cache import CachedCampaign
from fairdraw.drawings.proof_file import write_proof
from fairdraw.drawings.records import load_drawing
from fairdraw.errors import NotFound
from fairdraw.rules.play import Play
from fairdraw.server.http.asgi import HEAD_ONLY
from fairdraw.server.worker import Worker
from fairdraw.values.addresses import client_address
from fairdraw.web.lane import Lane
from fairdraw.web.pages import render
from fairdraw.web.play.page import choose_language
from fairdraw.web.proof.files import KeptFiles
from fairdraw.web.proof.page import WAIT_S, WAITING_MAX, ProofPages, Wanted
from fairdraw.web.proof.texts import TEXTS

# Not for good, so that a campaign that withdraws its proof soon leaves shared caches.
FILE_CACHE_CONTROL = "max-age=3600, public"

Page = Annotated[int, QueryParameter(ge=1, le=10_000)]
Alias = Annotated[str, QueryParameter(pattern=r"^[0-9a-f]{32}\Z")]
Before = Annotated[int | None, QueryParameter(ge=1, le=2**31 - 1)]


def _nothing_here() -> NotFound:
    return NotFound("there is no public proof at this address")


async def _opted_in(worker: Worker, campaign_id: str) -> CachedCampaign:
    """One refusal for a campaign that is unknown and for one that keeps its proof to itself."""
    campaign = await worker.find_campaign(campaign_id, latest=True)
    if campaign is None or not campaign.rules.public_proof:
        raise _nothing_here()
    return campaign


def _count(request: AnyRequest, worker: Worker, campaign: CachedCampaign, subject: Hashable) -> None:
    """Count a request that reaches the database or the disk, or raise if its address asks too often."""
    if worker.guards:
        peer = request.client.host if request.client else ""
        address = client_address(peer, [request.headers.get("x-forwarded-for", "")], worker.proxies)
        # An alias is public, so strangers must not be able to use up its owner's requests. No user_id has a NUL.
        worker.guards.admit_reader(campaign.policy, f"\0{address} {subject}", address)


def _language(request: AnyRequest, preferred: str | None = None) -> str:
    asked = request.query_params.get("lang", "")
    return choose_language(Play(language=preferred), asked, request.headers.get("accept-language", ""))


def _show_error(request: AnyRequest, error: Exception) -> Response[bytes]:
    """A page that names no cause, and is the same whichever campaign was asked for."""
    answer = problem_response(as_refusal(error), keyless=True, way_in="console")
    if "json" in request.headers.get("accept", ""):
        return answer
    status = answer.status_code or 500
    language = _language(request)
    texts = TEXTS[language]
    passing = status == 429 or status >= 500
    page = render(
        "play/error.html",
        status=status,
        language=language,
        message=texts["busy" if passing else "not_found"],
        retry=texts["retry"] if passing else None,
    )
    if wait_s := answer.headers.get("retry-after"):
        page.headers["retry-after"] = wait_s
    return page


def build_router() -> Router:
    pages = ProofPages()
    files = KeptFiles()
    lookups = Lookups()
    lookup_lane = Lane(WAITING_MAX, WAIT_S)

    async def show(
        request: AnyRequest, worker: Worker, id: str, drawing: str | None, page: int
    ) -> Response[bytes]:
        campaign = await _opted_in(worker, id)
        wanted = Wanted(drawing, page, _language(request, campaign.rules.play.language))
        prepared = pages.find(campaign, wanted)
        if prepared is None:
            _count(request, worker, campaign, "pages")
            prepared = await pages.make(worker, campaign, wanted)
        return response_from(prepared, request)

    async def offer(campaign: CachedCampaign, name: str, write: Callable[[Path], object]) -> Response[bytes]:
        path = None if HEAD_ONLY.get() else await files.path_of((campaign.commitment, name), write)
        answer = attachment(f"{campaign.rules.id}-{name}.jsonl.gz", GZIP_TYPE, path)
        answer.headers["cache-control"] = FILE_CACHE_CONTROL
        return answer

    @get("/proof/{id:str}", **PUBLIC)
    async def show_proof(
        request: AnyRequest, worker: ThisWorker, id: PathId, page: Page = 1
    ) -> Response[bytes]:
        return await show(request, worker, id, None, page)

    @get("/proof/{id:str}/drawings/{drawing:str}", **PUBLIC)
    async def show_drawing_proof(
        request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId, page: Page = 1
    ) -> Response[bytes]:
        return await show(request, worker, id, drawing, page)

    @get("/proof/{id:str}/player", **PUBLIC)
    async def look_up_alias(
        request: AnyRequest, worker: ThisWorker, id: PathId, alias: Alias, before: Before = None
    ) -> AliasView:
        _count(request, worker, await _opted_in(worker, id), alias)
        asked = AliasRequest(id, alias, before)
        app = worker.app
        runtime = worker.runtime_of(id)
        async with lookup_lane.turn():
            return await runtime.call(
                runtime.storage.read, lambda tx: lookups.find(tx, app.seeds, app.rules_cache, asked)
            )

    @get("/proof/{id:str}/audit.jsonl.gz", **PUBLIC)
    async def get_public_audit(request: AnyRequest, worker: ThisWorker, id: PathId) -> Response[bytes]:
        campaign = await _opted_in(worker, id)
        if campaign.status != "closed":
            raise _nothing_here()
        _count(request, worker, campaign, "files")
        return await offer(campaign, "audit", lambda path: worker.app.export_audit(id, path))

    @get("/proof/{id:str}/drawings/{drawing:str}/{name:str}", **PUBLIC)
    async def get_public_proof(
        request: AnyRequest, worker: ThisWorker, id: PathId, drawing: PathId, name: PathId
    ) -> Response[bytes]:
        """The file from before the draw and the one from after it have their own names, so neither ever changes."""
        campaign = await _opted_in(worker, id)
        _count(request, worker, campaign, "files")
        runtime = worker.runtime_of(id)
        async with lookup_lane.turn():
            stored = await runtime.call(
                runtime.storage.read, lambda tx: load_drawing(tx, id, drawing, lock=False)
            )
        if name == "sealed.jsonl.gz":
            stored = replace(stored, signature=None)
        if stored.state == "open" or name != f"{stored.state}.jsonl.gz":
            raise _nothing_here()
        return await offer(
            campaign, f"{drawing}-{stored.state}", lambda path: write_proof(runtime.storage, stored, path)
        )

    handlers = [show_proof, show_drawing_proof, look_up_alias, get_public_audit, get_public_proof]
    return Router("/", route_handlers=handlers, exception_handlers={Exception: _show_error})
