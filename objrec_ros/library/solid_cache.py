"""The objects of which only the shape is known, each prepared for depth images when first needed."""

from __future__ import annotations

import threading
from collections.abc import Collection

from objrec_ros.library.library import KnownObject, Snapshot
from objrec_ros.library.tables import Store
from objrec_ros.search.depth.depth_seeds import SolidObject


class SolidCache:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._made: dict[str, tuple[KnownObject, SolidObject | None]] = {}

    def of(self, known: Snapshot, names: Collection[str] | None = None) -> list[SolidObject]:
        """Return those of these objects, or of all, that were taught from a mesh without colours."""
        meshes = [each for each in known.objects.values() if each.has_mesh]
        wanted = [each for each in meshes if names is None or each.name in names]
        with self._lock:
            self._made = {
                name: made for name, made in self._made.items() if known.objects.get(name) is made[0]
            }
            for each in wanted:
                if each.name not in self._made:
                    self._made[each.name] = each, self._make(known, each)
            return [solid for each in wanted if (solid := self._made[each.name][1])]

    def _make(self, known: Snapshot, described: KnownObject) -> SolidObject | None:
        name, database = described.name, known.database
        try:
            mesh_pose = self._store.annotations(name).mesh_pose
            if mesh_pose is None or self._store.example(described.example_ids[0]).colours != "none":
                return None
            founders = [(key, database.view(key).members[0]) for key in database.keys_of(name)]
            examples = [(key, each.to_view, self._store.example(each.example_id)) for key, each in founders]
        except KeyError:  # changed since the search began; the next frame will have it
            return None
        return SolidObject.of(name, (each for each in examples if each[2].colours == "none"), mesh_pose)
