"""The SQLite file: opening it safely, transactions, and errors in the user's terms.

It keeps SQLite's rollback journal. A write-ahead log would leave confirmed changes in a second file,
which a copy of the library would miss, and would need a writable folder just to read.
"""

from __future__ import annotations

import itertools
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from objrec_ros.errors import LibraryError
from objrec_ros.library.schema import APPLICATION_ID, FORMAT, MIGRATIONS

_PATIENCE = 60.0  # seconds to wait for one change by another process
_CHECKED_BYTES = 256 * 2**20  # a larger file is too slow to read through at start; checksums still guard it
_RESTORE = "Restore it from a backup or an export, or choose another file."
_CURES = {  # by SQLite's wording: Python 3.10 does not expose its error codes
    "is full": "The disk is full. Free some space and try again.",
    "I/O error": "The disk may be full or failing. Check it and try again.",
    "is locked": "Another process is busy changing it. Try again later.",
    "unable to open": "Check the path, and the permissions of the file and its folder.",
    "closed": "Open it again.",
}


class ReadOnly(LibraryError):
    """The library can be read but not changed."""


class Damage(Exception):
    """Stored bytes are not what was written. Within a transaction this becomes a LibraryError."""


def default_path() -> Path:
    """Return the library that the node and the command line share unless told otherwise."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "objrec" / "library.db"


class Database:
    """A library file, or a private one if `path` is None. Any thread may read while another writes."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        # An absolute path, because SQLite gives ":memory:" and "file:..." meanings of their own.
        self.path = None if path is None else Path(path).expanduser().absolute()
        self._read_lock, self._write_lock = threading.RLock(), threading.Lock()
        self.is_copy = False  # of a file that cannot be written
        with self._explained():
            if self.path is not None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = _connect(self.path)
            self._reader = self._writer if self.path is None else _connect(self.path)
            self._opened = None if self.path is None else self.path.stat()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def __str__(self) -> str:
        return "in memory" if self.path is None else str(self.path)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Give one consistent state of the file."""
        with self._explained(), self._read_lock:
            if self._reader.in_transaction:
                yield self._reader
            else:
                self._check_still_there()
                self._reader.execute("BEGIN")
                with _ended(self._reader):
                    yield self._reader

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Keep other writers out, in every process, so that what is read stays true until `writing`."""
        with self._explained(), self._write_lock:
            if self._writer is self._reader:  # nobody else has this database
                yield
            else:
                self._check_still_there()
                _wait_for_turn(self._writer)
                with _ended(self._writer):
                    yield

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Within `reserved`, make one change. It is on the disk when the block ends, or is not made."""
        if self._writer is self._reader:
            with self.reading() as connection:
                yield connection
        else:
            yield self._writer
            self._writer.execute("COMMIT")

    def detach(self) -> None:
        """Carry on with a private copy, and leave the file as it is."""
        with self._explained():
            copy = _connect(None)
            self._reader.backup(copy)
            _configure(copy, private=True)
        self.close()
        self._reader, self._writer, self._opened, self.is_copy = copy, copy, None, True

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def _check_still_there(self) -> None:
        # SQLite would go on with the old file, and take the new one's journal for its own.
        if (
            self.path
            and self._opened
            and not (self.path.exists() and os.path.samestat(self._opened, self.path.stat()))
        ):
            raise LibraryError(
                f"The library {self} was deleted or replaced while in use. Restart this program."
            )

    def _prepare(self) -> None:
        with self.reading() as connection:
            found = self._vet(connection)
        with self._explained():
            _configure(self._writer, private=self.path is None)
        if found < FORMAT:
            try:
                self._migrate()
            except ReadOnly:
                self.detach()
                self._migrate()

    def _migrate(self) -> None:
        with self.reserved(), self.writing() as connection:
            found = _pragma(connection, "user_version")  # again, for another process may have come first
            for statement in itertools.chain(*MIGRATIONS[found:]):
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {max(found, FORMAT)}")

    def _vet(self, connection: sqlite3.Connection) -> int:
        """Refuse a foreign, newer or damaged file. Return its format, which is 0 while it is empty."""
        size = _pragma(connection, "page_count") * _pragma(connection, "page_size")
        on_disk = size if self.path is None else self.path.stat().st_size
        if on_disk < size or (on_disk and not size):  # SQLite overlooks the loss of part of a page
            raise Damage("it is cut short")
        if size == 0:
            return 0
        if _pragma(connection, "application_id") != APPLICATION_ID:
            raise LibraryError(f"{self} is a database of another program. Choose another file.")
        if (found := _pragma(connection, "user_version")) > FORMAT:
            raise LibraryError(
                f"The library {self} has format {found}, and this release reads up to {FORMAT}. "
                "Upgrade objrec_ros."
            )
        if size <= _CHECKED_BYTES and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise Damage("its pages are inconsistent")
        return found

    def refusal(self) -> ReadOnly:
        return ReadOnly(
            f"The library {self} is read-only, so nothing was changed. "
            "Make the file and its folder writable, or use a copy."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, Damage, OSError) as error:
            if "readonly" in str(error):
                raise self.refusal() from error
            cure = next((cure for words, cure in _CURES.items() if words in str(error)), None)
            if isinstance(error, OSError):
                cure = _CURES["unable to open"]
            if cure is None:
                raise LibraryError(f"The library {self} is damaged ({error}). {_RESTORE}") from error
            raise LibraryError(f"Cannot use the library {self} ({error}). {cure}") from error


def _connect(path: Path | None) -> sqlite3.Connection:
    # "" is held in memory until it outgrows its cache, and then in a file that has no name.
    return sqlite3.connect(path or "", timeout=_PATIENCE, isolation_level=None, check_same_thread=False)


def _configure(connection: sqlite3.Connection, private: bool) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA page_size = 16384")  # of a new file: rows are large, and each page is one read
    if private:
        connection.execute("PRAGMA cache_size = -65536")  # kB
    else:
        connection.execute("PRAGMA synchronous = EXTRA")  # a commit survives a power cut
        connection.execute("PRAGMA cache_spill = OFF")  # readers wait for the commit alone
        connection.execute("PRAGMA secure_delete = ON")  # a forgotten picture leaves the file


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _wait_for_turn(connection: sqlite3.Connection) -> None:
    """SQLite keeps no queue, so a run of changes can hold the lock for long. Wait while it advances."""
    while not connection.in_transaction:
        before = _pragma(connection, "data_version")
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if "is locked" not in str(error) or _pragma(connection, "data_version") == before:
                raise


@contextmanager
def _ended(connection: sqlite3.Connection) -> Iterator[None]:
    try:
        yield
        connection.commit()
    finally:
        connection.rollback()  # does nothing after a commit
