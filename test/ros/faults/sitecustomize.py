"""Loaded into one node by test_faults.py: no cv_bridge, and frames that fail or hang on request."""

import os
import sys
import time
from pathlib import Path

from objrec_ros.tracker import Tracker

sys.modules["cv_bridge"] = None
_update, _orders = Tracker.update, Path(os.environ["FAULTS"])


def update(*arguments, **more):
    if (_orders / "fail").exists():
        raise ZeroDivisionError("on purpose")
    while (_orders / "hang").exists():
        (_orders / "hanging").touch()
        time.sleep(0.01)
    return _update(*arguments, **more)


Tracker.update = update
