"""Compile every kernel, or load it from the cache, before the first real frame."""

from __future__ import annotations

import logging
import shutil
import threading
from collections.abc import Callable

import cv2
import numpy as np

from objrec_ros.features.frame import Frame
from objrec_ros.kernel import cache_folder
from objrec_ros.learning.description import describe_example
from objrec_ros.model.canvas import own_coordinates
from objrec_ros.model.example import Example
from objrec_ros.pose import second_look
from objrec_ros.search.align.alignment import probe_all_patches
from objrec_ros.search.candidates import Candidates
from objrec_ros.search.hypotheses import Aligner
from objrec_ros.search.search import search
from objrec_ros.search.view_database import ViewDatabase
from objrec_ros.shape import bundle, depth_maps
from objrec_ros.workers import CALLER

_log = logging.getLogger("objrec_ros")
_lock = threading.Lock()
_done: set[Callable[[], object]] = set()


def warm_up(*more: Callable[[], object]) -> None:
    """Run a small search and each of `more`, once in a process."""
    with _lock:
        exercises = [
            exercise
            for exercise in (_search_once, second_look.exercise, bundle.exercise, depth_maps.exercise, *more)
            if exercise not in _done
        ]
        if not exercises:
            return
        if not _done and not any(cache_folder().glob("*/*/alignment.*.nbc")):
            _log.warning("Compiling for this processor. It takes up to a minute, and only this once.")
        for exercise in exercises:
            try:
                exercise()
            except Exception as error:  # a cut-off cache file raises whatever unpickling or LLVM makes of it
                _log.warning("Discarding the compiled kernels in %s: %r", cache_folder(), error)
                shutil.rmtree(cache_folder(), ignore_errors=True)
                exercise()
            _done.add(exercise)


def _search_once() -> None:
    workers = CALLER
    noise = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    picture = cv2.resize(noise, (96, 96), interpolation=cv2.INTER_NEAREST)
    example = Example(1, picture, (0, 0), (96, 96), np.full((96, 96), 255, np.uint8), "whole")
    view = describe_example(example, own_coordinates(example), workers, textureless=True)
    frame, database = Frame(picture, workers), ViewDatabase.of([view], [""])
    search(frame, database)
    aligner = Aligner(frame, database, keep_all=True)
    probe_all_patches(Candidates(aligner, database.alive).hypotheses.records[0], aligner.scene())
