"""The one description of what generated code, the C runtime and the loader share.

`python -m kernelkiln.backend.abi_files` writes `runtime/core/abi.h` and `loader/_abi.py` from it.
"""

from kernelkiln.abi.constants import *  # noqa: F403
from kernelkiln.abi.exports import *  # noqa: F403
from kernelkiln.abi.functions import *  # noqa: F403
from kernelkiln.abi.parent import *  # noqa: F403
from kernelkiln.abi.structs import *  # noqa: F403
