"""The kernels of pose and shape under Numba's bounds check, which needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path


def test_odd_poses_stay_within_bounds():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_BOUNDSCHECK": "1"}
    script = Path(__file__).with_name("odd_poses.py")
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
