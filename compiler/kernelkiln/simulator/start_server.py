"""Runs server.py without the package's own `__init__`, whose imports would take a second."""

import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    sys.modules["kernelkiln"] = ModuleType("kernelkiln")
    sys.modules["kernelkiln"].__path__ = [str(Path(__file__).parents[1])]

    from kernelkiln.simulator.server import serve

    serve(*sys.argv[1:])
