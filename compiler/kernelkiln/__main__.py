import sys

from kernelkiln.cli import main

sys.exit(main())
