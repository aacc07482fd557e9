"""Copies a gallery of either kind, as it is at one moment, into a SQLite file."""

from __future__ import annotations

import sqlite3
from contextlib import AbstractContextManager, closing
from pathlib import Path

from ...common import paths
from . import schema
from .identities import Store, locate
from .records import GalleryError


def new_file(output: Path) -> AbstractContextManager[Path]:
    """Where to make a gallery that becomes `output` once it is whole."""
    if output.exists():
        raise FileExistsError(f"{output} exists already. Delete it, or choose another name.")
    return paths.written_whole(output, private=True)


def backup(store: Store, output: Path) -> None:
    with new_file(output) as partial:
        copy_into(store, partial)


def copy_into(store: Store, file: Path) -> None:
    """The file must be empty."""
    source = store.database
    target = Store(str(file)).database
    with closing(target), source.transaction(), target.transaction(write=True):
        target.run("DELETE FROM reidplus_counters")
        for table in schema.TABLES:
            columns = [name for _, name, *_ in target.run(f"PRAGMA table_info(reidplus_{table})")]
            wanted = ", ".join(source.mean_out if name == "mean" else name for name in columns)
            for stored in source.run(f"SELECT {wanted} FROM reidplus_{table}"):
                row = dict(zip(columns, stored, strict=True))
                if row.get("mean"):  # which has a type of each database's own
                    row["mean"] = target.encode_mean(source.decode_mean(row["mean"]))
                target.run(f"INSERT INTO reidplus_{table} VALUES ({', '.join('?' * len(row))})", *row.values())


def copy_unmigrated(address: str, copy: Path) -> None:
    """Opening a file of an earlier format would migrate it, so its bytes are copied first."""
    if Path(locate(address)).is_file():
        source = Path(locate(address)).as_uri() + "?mode=ro"
        try:
            with closing(sqlite3.connect(source, uri=True)) as old, closing(sqlite3.connect(copy)) as new:
                old.backup(new)
        except sqlite3.Error as error:
            raise GalleryError(f"The gallery {address} can't be read ({error}). Check the file.") from None
        return
    store = Store(address, create=False)
    with closing(store.database):
        copy_into(store, copy)
