"""Show a robot an object once; it then reports what it sees, where, and how sure it is."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

from objrec_ros.errors import BadInput, LibraryError, NothingToLearn, ObjrecError, UnknownObject

if TYPE_CHECKING:
    from objrec_ros.detection import Detection
    from objrec_ros.geometry.camera import Camera
    from objrec_ros.library.library import KnownObject
    from objrec_ros.recognizer import LearnReport, MeshReport, Recognizer
    from objrec_ros.sequence import SequenceLearner
    from objrec_ros.shape.mesh_files import MeshFile
    from objrec_ros.shape.object_model import ObjectModel
    from objrec_ros.tracker import Tracker

__version__ = "0.1.0"
__all__ = [
    "BadInput",
    "Camera",
    "Detection",
    "KnownObject",
    "LearnReport",
    "LibraryError",
    "MeshFile",
    "MeshReport",
    "NothingToLearn",
    "ObjectModel",
    "ObjrecError",
    "Recognizer",
    "SequenceLearner",
    "Tracker",
    "UnknownObject",
]

# Lets a source checkout find the msg, srv and action modules that colcon generates elsewhere.
__path__ = pkgutil.extend_path(__path__, __name__)

# Imported when first used: a client that only wants `objrec_ros.msg` should not wait for Numba.
_HOMES = {
    "Camera": "geometry.camera",
    "Detection": "detection",
    "KnownObject": "library.library",
    "LearnReport": "recognizer",
    "MeshFile": "shape.mesh_files",
    "MeshReport": "recognizer",
    "ObjectModel": "shape.object_model",
    "Recognizer": "recognizer",
    "SequenceLearner": "sequence",
    "Tracker": "tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
