"""Installs the ROS-free core and the `objrec` command with pip. colcon uses CMakeLists.txt instead.

The metadata is here and not in pyproject.toml because Ubuntu 22.04's setuptools cannot read it there.
"""

from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="objrec_ros",
    version="0.1.0",
    description="Show a robot an object once; it then reports what it sees, where, and how sure it is.",
    long_description=Path("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="BSD-3-Clause",
    python_requires=">=3.10",
    packages=find_packages(include=["objrec_ros*"], exclude=["objrec_ros.node*", "objrec_ros.console*"]),
    package_data={"": ["*.npz", "*.json", "py.typed"]},
    # Each floor is what Ubuntu 22.04 ships.
    install_requires=[
        "numba>=0.55",
        "numpy>=1.21",
        # There pip installs over the system's packages unasked, and NumPy 2 breaks Humble's cv_bridge.
        'numpy<2; python_version < "3.11"',
        "opencv-python-headless>=4.5.4",
        "pillow>=9.0",
        "pyyaml>=5.4",
        "scipy>=1.8",
        "threadpoolctl>=3.1",
        "tqdm>=4.57",
    ],
    extras_require={
        "bags": ["rosbags>=0.11"],
        "mesh": ["pycollada>=0.7", "trimesh>=4.6"],
        "test": ["hypothesis", "pycollada", "pytest", "rosbags", "scikit-image", "trimesh"],
        "bench": ["matplotlib", "scikit-image"],
        "lint": ["import-linter>=2.18", "mypy", "ruff"],
    },
    entry_points={"console_scripts": ["objrec = objrec_ros.cli.main:main"]},
)
