"""Print the folder in which CMake finds `kernelkiln_add_library`.

    cmake -B build -Dkernelkiln_DIR="$(kernelkiln cmake-dir)"

lets a project say `find_package(kernelkiln REQUIRED)`.
"""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    print(Path(__file__).parents[1] / "cmake")
    return 0
