"""Puts measured figures into docs/performance.md, between a pair of its comments."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write-docs", action="store_true", help=f"update docs/{PAGE.name}")


def write(command: str, text: str) -> None:
    start, end = f"<!-- Written by {command} --write-docs. -->\n", "<!-- End. -->"
    place = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    # The padding that lines up a terminal's table would only lengthen the page.
    text = re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", text))
    page, found = place.subn(lambda _: f"{start}{text}\n{end}", PAGE.read_text())
    if found != 1:
        raise SystemExit(f"error: {PAGE} has no place for the figures of `{command}`")
    PAGE.write_text(page)
