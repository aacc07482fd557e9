"""Looking into a gallery, and making its store fail."""

import os
import sqlite3
import time
from contextlib import closing, contextmanager

from scenes import clothes

from ultralytics_reid_plus import Gallery
from ultralytics_reid_plus.gallery.store import queries
from ultralytics_reid_plus.gallery.store.identities import Store


def listed(address):
    store = Store(address, create=False)
    with closing(store.database):
        return {listing.id: listing for listing in queries.listings(store)}


def sql(address, statement, *values):
    database = Store(address).database
    with closing(database), database.transaction(write=True):
        cursor = database.run(statement, *values)
        return list(cursor) if statement.startswith("SELECT") else None


def enroll(address, cls="person", **names):
    with Gallery(address, model="colour") as gallery:
        for name, who in names.items():
            gallery.enroll(name, [clothes(who, 40 + n, 100 - n) for n in range(3)], cls=cls)


def eventually(check, seconds=30):
    deadline = time.monotonic() + seconds
    while not check():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def outage(address):
    """The file is locked, or the server drops and refuses connections."""
    if "://" not in address:
        with closing(sqlite3.connect(address, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield
        return
    import psycopg

    name = address.rpartition("/")[2]
    with psycopg.connect(os.environ["REIDPLUS_TEST_POSTGRES"], autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        try:
            yield
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
