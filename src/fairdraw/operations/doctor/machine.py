"""Limits, disks and clocks, as this process sees them."""

import re
import resource
import shutil
from collections.abc import Callable
from pathlib import Path

from fairdraw.operations.doctor.findings import Verdict, graded, level_of
from fairdraw.values.times import Clock

OPEN_FILES_WANTED = 17_024  # what a server raises its own limit to
OPEN_FILES_MIN = 4_096
DISK_BYTES_MIN = 256 * 10**6
DISK_BYTES_WANTED = 2 * 10**9
BYTES_PER_DRAW = 500
SKEW_MS_WARNING = 500
SKEW_MS_FAILURE = 5_000
CLOCK_READINGS = 3

_MOUNTS = Path("/proc/self/mounts")
_IN_MEMORY = {"tmpfs", "ramfs", "devtmpfs"}
_REMOTE = {
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "9p",
    "afs",
    "ceph",
    "glusterfs",
    "lustre",
    "gfs2",
    "ocfs2",
    "vboxsf",
}


def open_files() -> Verdict:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard == resource.RLIM_INFINITY:
        return Verdict("open_files", "ok", "no limit")
    return graded(
        "open_files",
        level_of(failure=hard < OPEN_FILES_MIN, warning=hard < OPEN_FILES_WANTED),
        f"a worker may open {hard:,} files, and each connection takes one",
        f"raise the hard limit to {OPEN_FILES_WANTED:,} or more: LimitNOFILE in systemd, ulimits in Compose",
        hard,
    )


def free_disk(folder: Path, database_bytes: int, draws: int) -> Verdict:
    free = shutil.disk_usage(folder).free
    growth = draws * BYTES_PER_DRAW
    wanted = growth + max(DISK_BYTES_WANTED, database_bytes)
    plan = f", and {draws:,} more draws take about {gigabytes(growth)}" if draws else ""
    return graded(
        "disk",
        level_of(failure=free < growth + DISK_BYTES_MIN, warning=free < wanted),
        f"{gigabytes(free)} free; the database has {gigabytes(database_bytes)}{plan}",
        f"have {gigabytes(wanted)} free in {folder}; on a full disk every draw is refused",
        free,
    )


def gigabytes(count: int) -> str:
    return f"{count / 10**9:,.2f} GB"


def file_system(path: Path, mounts: Path = _MOUNTS) -> Verdict:
    remedy = "keep the database on a local disk that outlives this machine's processes, or use PostgreSQL"
    kind = _kind_of_mount(path, mounts)
    if kind is None:
        return Verdict("file_system", "unknown", "this system does not list its mounts", remedy)
    if kind in _IN_MEMORY:
        return Verdict("file_system", "failure", f"{kind} is memory: a restart loses every answer", remedy)
    if kind in _REMOTE:
        return Verdict(
            "file_system", "failure", f"{kind} is a network file system, where WAL mode is unsafe", remedy
        )
    if kind.startswith(("fuse", "virtiofs")):
        return Verdict("file_system", "warning", f"{kind} may not honour locks and syncs", remedy)
    if kind == "overlay":
        return Verdict(
            "file_system", "warning", "a container's own files are removed with it", "mount a volume there"
        )
    return Verdict("file_system", "ok", kind)


def _kind_of_mount(path: Path, mounts: Path) -> str | None:
    if not mounts.exists():
        return None
    kinds = {}  # a later mount hides an earlier one in the same place
    for line in mounts.read_text(errors="surrogateescape").split("\n")[:-1]:
        _, point, kind, *_ = line.split(" ")
        kinds[Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), point))] = kind
    return next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), None)


def clock_skew(theirs: Callable[[], int], ours: Clock) -> Verdict:
    """Compare clocks. Only a reading outside two of ours counts, so a slow answer is never taken for skew."""
    skews = []
    for _ in range(CLOCK_READINGS):
        before = ours()
        reading = theirs()
        after = ours()
        skews.append(reading - min(max(reading, before), after))
    skew_ms = max(skews, key=abs)
    side = "ahead of" if skew_ms > 0 else "behind"
    return graded(
        "clock",
        level_of(failure=abs(skew_ms) > SKEW_MS_FAILURE, warning=abs(skew_ms) > SKEW_MS_WARNING),
        f"{abs(skew_ms):,} ms {side} this machine's" if skew_ms else "agrees with this machine's",
        "run NTP (chrony or systemd-timesyncd) on both machines",
        skew_ms,
    )
