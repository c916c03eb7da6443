"""Large answers. They are built in a file, so that a failure is a refusal and never half a download."""

import asyncio
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from litestar import Response

from fairdraw.errors import Busy
from fairdraw.server.http.asgi import FILE_HEADER, HEAD_ONLY

T = TypeVar("T")

SHEET_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
BUILDS_MAX = 2
# The server opens the file at once, and can go on reading it after it is removed.
KEPT_S = 10

_builds = threading.BoundedSemaphore(BUILDS_MAX)


async def long_job(work: Callable[[], T]) -> T:
    """Run work that may take minutes, apart from the threads that serve quick calls."""
    if not _builds.acquire(blocking=False):
        raise Busy("other downloads or uploads are under way; retry shortly")
    try:
        return await asyncio.to_thread(work)
    finally:
        _builds.release()


async def download(name: str, media_type: str, write: Callable[[Path], object]) -> Response[bytes]:
    """Answer with the file that `write` makes; a HEAD makes none. `name` is made of ids, so it is safe in a header."""
    headers = {FILE_HEADER: "", "content-disposition": f'attachment; filename="{name}"'}
    if not HEAD_ONLY.get():
        headers[FILE_HEADER] = str(await _build(name, write))
    return Response(b"", media_type=media_type, headers=headers)


async def _build(name: str, write: Callable[[Path], object]) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="fairdraw-", ignore_cleanup_errors=True)
    path = Path(folder.name, name)
    try:
        await long_job(lambda: write(path))
    finally:
        asyncio.get_running_loop().call_later(KEPT_S, folder.cleanup)
    return path
