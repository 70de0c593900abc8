"""A library's pkg-config file. It names no absolute path, so the folder may move."""

_TEMPLATE = """\
# Written by kernelkiln: do not edit.
Name: {name}
Description: Compiled array kernels
Version: 0
Cflags: -I${{pcfiledir}}
Libs: -L${{pcfiledir}} -l{name}
"""


def pkg_config(name: str) -> str:
    return _TEMPLATE.format(name=name)
