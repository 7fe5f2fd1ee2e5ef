"""Reading and writing a library's rows. What was learned passes through as opaque bytes."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from objrec_ros.arrays import Bytes
from objrec_ros.library import codec
from objrec_ros.library.annotations import Annotations
from objrec_ros.library.database import Damage, Database
from objrec_ros.model.example import Example

SURROUNDINGS = ""  # stands for them among the changed names; no object can have this name
_OBJECT = "(SELECT id FROM objects WHERE name = ?)"


@dataclass(frozen=True)
class Entry:
    """The little of an object that is read at start."""

    example_ids: tuple[int, ...]  # oldest first
    view_keys: tuple[int, ...]  # in order of founding
    version: str | None  # of the algorithm that learned it
    summary: Any  # a JSON value


@dataclass(frozen=True, eq=False)
class Update:
    """An object as it is to be. What it does not list is deleted, and what it does not give is kept."""

    name: str
    frame: Any  # durable; a JSON value
    example_ids: list[int]
    examples: list[Example]  # those that are new or altered
    version: str
    summary: Any
    views: list[int | tuple[bytes, bytes]]  # the key of a stored view, or a new one's (keys, view)
    shapes: dict[int, bytes]  # those that are new or altered, by example id
    annotations: Annotations = field(default_factory=Annotations)
    mesh: bytes | None = None  # a new one; the stored one is kept while the annotations give it a pose


class Store(Database):
    """The rows of one library. Methods that write are called within `reserved`, one to a change."""

    def changes(self, since: int) -> tuple[int, list[str]]:
        """Return the present revision, and the names that have changed after revision `since`."""
        rows = self._rows("SELECT revision, name FROM changes WHERE revision > ? ORDER BY revision", since)
        return rows[-1][0] if rows else since, [name for _, name in rows]

    def names(self) -> list[str]:
        return self._column("SELECT name FROM objects ORDER BY id")

    def stale_names(self, version: str) -> list[str]:
        """Return the objects that were not learned by this version of the algorithm."""
        return self._column(
            "SELECT name FROM objects LEFT JOIN learned ON object = id WHERE version IS NOT ? ORDER BY id",
            version,
        )

    def entry(self, name: str) -> Entry | None:
        with self.reading():
            ids = self._column(f"SELECT id FROM examples WHERE object = {_OBJECT} ORDER BY id", name)
            keys = self._column(f"SELECT key FROM views WHERE object = {_OBJECT} ORDER BY position", name)
            learned = self._rows(f"SELECT version, summary FROM learned WHERE object = {_OBJECT}", name)
            version, summary = learned[0] if learned else (None, "null")
            return Entry(tuple(ids), tuple(keys), version, codec.parse(summary)) if ids else None

    def frame(self, name: str) -> Any:
        """Return an object's frame record, or None."""
        with self.reading():
            found = self._column("SELECT frame FROM objects WHERE name = ?", name)
            return codec.parse(found[0]) if found else None

    def annotations(self, name: str) -> Annotations:
        with self.reading():
            found = self._column(f"SELECT record FROM annotations WHERE object = {_OBJECT}", name)
            try:
                return Annotations.from_record(codec.parse(found[0]) if found else {})
            except (AttributeError, TypeError, ValueError) as error:
                raise Damage(f"the named frames of {name!r} cannot be read") from error

    def mesh(self, name: str) -> bytes | None:
        """Return the object's mesh as the bytes of a PLY file, if any. Its annotations have its pose."""
        with self.reading():
            found = self._column(f"SELECT mesh FROM meshes WHERE object = {_OBJECT}", name)
            return codec.unseal(found[0]) if found else None

    def example(self, example_id: int) -> Example:
        """Raises KeyError if there is none; so does `view_keys`."""
        with self.reading():
            facts, pixels, mask, depth = self._row(
                "SELECT facts, pixels, mask, depth FROM examples WHERE id = ?", example_id
            )
            region = codec.unpack_picture(mask)
            metres = None if depth is None else codec.unpack_depth(depth, region.shape)
            return codec.example_from(
                example_id, codec.parse(facts), codec.unpack_picture(pixels), region, metres
            )

    def next_example_id(self) -> int:
        return 1 + sum(self._column("SELECT seq FROM sqlite_sequence WHERE name = 'examples'"))

    def views(self, keys: Iterable[int]) -> dict[int, bytes]:
        """Return those of these views that there are."""
        with self.reading() as db:
            found = (db.execute("SELECT key, view FROM views WHERE key = ?", (int(key),)) for key in keys)
            return {key: codec.unseal(view) for rows in found for key, view in rows}

    def view_keys(self, key: int) -> bytes:
        with self.reading():
            return codec.unseal(self._row("SELECT keys FROM views WHERE key = ?", key)[0])

    def shapes(self, name: str) -> dict[int, bytes]:
        with self.reading():
            rows = self._rows(f"SELECT example, shape FROM shapes WHERE object = {_OBJECT}", name)
            return {example_id: codec.unseal(shape) for example_id, shape in rows}

    def surroundings(self) -> Iterator[Bytes]:
        """Yield the frames that were given to `adapt`, one at a time."""
        for number in range(self._column("SELECT count(*) FROM surroundings")[0]):
            if (picture := self.surrounding(number)) is not None:
                yield picture

    def surrounding(self, number: int) -> Bytes | None:
        """One of those frames, counted from 0; None if there are not so many."""
        with self.reading():
            found = self._column("SELECT pixels FROM surroundings ORDER BY id LIMIT 1 OFFSET ?", number)
            return codec.unpack_picture(found[0]) if found else None

    def has_surroundings(self) -> bool:
        return bool(self._rows("SELECT 1 FROM surroundings LIMIT 1"))

    def milieu(self, version: str) -> bytes | None:
        with self.reading():
            found = self._column("SELECT milieu FROM milieu WHERE version = ?", version)
            return codec.unseal(found[0]) if found else None

    def save(self, update: Update, old_name: str, importing: str | None = None) -> None:
        """Create or change the object that was called `old_name`."""
        with self.writing() as db:
            db.execute("INSERT OR IGNORE INTO objects (name, frame) VALUES (?, 'null')", (old_name,))
            (owner,) = db.execute(f"SELECT {_OBJECT}", (old_name,)).fetchone()
            frame, summary = json.dumps(update.frame), json.dumps(update.summary)
            db.execute("UPDATE objects SET name = ?, frame = ? WHERE id = ?", (update.name, frame, owner))
            db.execute("REPLACE INTO learned VALUES (?, ?, ?)", (owner, update.version, summary))
            _save_annotations(db, owner, update)
            _save_examples(db, owner, update)
            _save_views(db, owner, update)
            _save_shapes(db, owner, update)
            if importing is not None:
                db.execute("REPLACE INTO unfinished_imports VALUES (?, ?)", (owner, importing))
            _announce(db, old_name, update.name)

    def imported(self, source: str) -> set[str]:
        """Return the objects that an import of `source` saved before it was cut short."""
        query = "SELECT name FROM objects JOIN unfinished_imports ON object = id WHERE source = ?"
        return set(self._column(query, source))

    def finish_import(self, source: str) -> None:
        with self.writing() as db:
            db.execute("DELETE FROM unfinished_imports WHERE source = ?", (source,))

    def delete(self, name: str) -> None:
        with self.writing() as db:
            db.execute("DELETE FROM objects WHERE name = ?", (name,))
            _announce(db, name)

    def save_milieu(self, version: str, milieu: bytes | None, frames: Iterable[bytes] | None) -> None:
        """Replace the milieu and, unless None, the frames (from `codec.pack_picture`) that it came from."""
        with self.writing() as db:
            db.execute("DELETE FROM milieu")
            if milieu is not None:
                db.execute("INSERT INTO milieu VALUES (?, ?)", (version, codec.seal(milieu)))
            if frames is not None:
                db.execute("DELETE FROM surroundings")
                db.executemany("INSERT INTO surroundings (pixels) VALUES (?)", zip(frames))
            _announce(db, SURROUNDINGS)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self.reading() as db:
            return db.execute(query, values).fetchall()

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._rows(query, *values)]

    def _row(self, query: str, key: int) -> Any:
        for row in self._rows(query, int(key)):
            return row
        raise KeyError(key)


def _save_annotations(db: sqlite3.Connection, owner: int, update: Update) -> None:
    db.execute("REPLACE INTO annotations VALUES (?, ?)", (owner, json.dumps(update.annotations.record())))
    if update.annotations.mesh_pose is None:
        db.execute("DELETE FROM meshes WHERE object = ?", (owner,))
    elif update.mesh is not None:
        db.execute("REPLACE INTO meshes VALUES (?, ?)", (owner, codec.seal(update.mesh)))


def _save_examples(db: sqlite3.Connection, owner: int, update: Update) -> None:
    _keep_only(db, "examples", "id", owner, update.example_ids)
    for example in update.examples:
        facts = json.dumps(codec.facts_of(example))
        mask, pixels = codec.pack_picture(example.mask), codec.pack_picture(example.pixels)
        depth = None if example.depth is None else codec.pack_depth(example.depth)
        db.execute("DELETE FROM examples WHERE id = ? AND object = ?", (example.id, owner))
        db.execute(
            "INSERT INTO examples VALUES (?, ?, ?, ?, ?, ?)", (example.id, owner, facts, mask, pixels, depth)
        )


def _save_views(db: sqlite3.Connection, owner: int, update: Update) -> None:
    _keep_only(db, "views", "key", owner, [view for view in update.views if isinstance(view, int)])
    for position, view in enumerate(update.views):
        if isinstance(view, int):
            db.execute(
                "UPDATE views SET position = ? WHERE key = ? AND position != ?", (position, view, position)
            )
        else:
            db.execute(
                "INSERT INTO views VALUES (NULL, ?, ?, ?, ?)", (owner, position, *map(codec.seal, view))
            )


def _save_shapes(db: sqlite3.Connection, owner: int, update: Update) -> None:
    _keep_only(db, "shapes", "example", owner, update.example_ids)
    rows = [(owner, example_id, codec.seal(shape)) for example_id, shape in update.shapes.items()]
    db.executemany("REPLACE INTO shapes VALUES (?, ?, ?)", rows)


def _keep_only(db: sqlite3.Connection, table: str, column: str, owner: int, kept: Iterable[int]) -> None:
    present = {key for (key,) in db.execute(f"SELECT {column} FROM {table} WHERE object = ?", (owner,))}
    dropped = [(owner, key) for key in present.difference(kept)]
    db.executemany(f"DELETE FROM {table} WHERE object = ? AND {column} = ?", dropped)


def _announce(db: sqlite3.Connection, *names: str) -> None:
    db.executemany("REPLACE INTO changes (name) VALUES (?)", zip(names))
