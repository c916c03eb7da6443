"""Which SQLite is used: the one in pysqlite3 or Python's own, whichever is newer."""

from importlib import import_module
from typing import Any

VERSION_MIN = (3, 38)  # the ->> operator
VERSION_WAL_SAFE = (3, 51, 3)
HOW_TO_UPGRADE = (
    "install fairdraw in a Python that has a newer one, such as that of `micromamba create -n fairdraw "
    "-c conda-forge python=3.12 pip 'libsqlite>=3.51.3'`, or use PostgreSQL"
)


def _newest_driver() -> Any:
    try:
        packaged = import_module("pysqlite3.dbapi2")
    except ImportError:
        return import_module("sqlite3")
    if packaged.sqlite_version_info >= VERSION_WAL_SAFE:
        return packaged
    # Where pysqlite3 has no wheel, pip builds it against the system's SQLite, however old that is.
    try:
        own = import_module("sqlite3")
    except ImportError:
        return packaged
    return own if own.sqlite_version_info > packaged.sqlite_version_info else packaged


sqlite3 = _newest_driver()
