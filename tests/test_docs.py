import re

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
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
