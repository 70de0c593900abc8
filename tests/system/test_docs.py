import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from tools import list_traced

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_table_of_what_traces_is_current():
    assert list_traced.PAGE.read_text() == list_traced.page(), "run tools/list_traced.py"


def test_every_numeric_ufunc_traces():
    not_elementwise = {"matmul", "matvec", "vecdot", "vecmat"}
    assert set(list_traced.ufuncs_by_kinds()[""]) <= {"isnat", *not_elementwise}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
        assert anchor in ["", *anchors], f"{file}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`((?:\w+/)+\w+\.(?:py|c|h))`", page.read_text())
    roots = ROOT, ROOT / "compiler/kernelkiln"
    assert [name for name in named if not any((root / name).exists() for root in roots)] == []


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_tutorial_runs_as_written(tmp_path):
    """A block that opens with a file's name is saved, and a shell block is run."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, text in blocks:
        if language == "sh":
            subprocess.run(["sh", "-ec", text], cwd=tmp_path, env=environment, check=True)
        else:
            (tmp_path / text.split()[1]).write_text(text)
    assert (tmp_path / "main").exists()
