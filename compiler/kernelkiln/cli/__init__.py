"""The `kernelkiln` command. Each subcommand is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from kernelkiln.cli import (
    build,
    check,
    cmake_dir,
    doctor,
    init,
    inspect,
    opt,
    simulate,
    verify,
    wheel,
)
from kernelkiln.diagnostics import CompileError

_COMMANDS = {
    "build": build,
    "opt": opt,
    "inspect": inspect,
    "check": check,
    "verify": verify,
    "simulate": simulate,
    "doctor": doctor,
    "wheel": wheel,
    "init": init,
    "cmake-dir": cmake_dir,
}


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 for success, 1 for a failed build or check, 2 for bad usage."""
    parser = argparse.ArgumentParser(
        prog="kernelkiln", description="Write NumPy, ship a C library."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        description = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run, usage_error=command.error)
    arguments = _parse(parser, list(sys.argv[1:] if argv is None else argv))
    try:
        status: int = arguments.run(arguments)
    except CompileError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    else:
        return status
    return 1


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """argparse would take the command that `simulate` runs for more libraries."""
    if words[:1] != ["simulate"] or "--" not in words:
        return parser.parse_args(words)
    split = words.index("--")
    arguments = parser.parse_args(words[:split])
    arguments.command = words[split + 1 :]
    return arguments
