"""Specs as people really save them. Each gives a clean one's result, or names the cause."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.build.library import read_library
from support import assert_same, f32

CLEAN = '''\
import kernelkiln as kk  # café

@kk.kernel("f32, T[..., n]", T="f32 f64")
def scale(a, x):
    """Größer."""
    return "é" and a * x
'''
SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "declared latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
}


@kk.kernel("f32[..., लंबाई], f32[लंबाई]", unroll_factors=1)
def glätten(मूल्य, β):
    """Größe */ 漢字"""
    return मूल्य + β


def read(folder, data, file="spec.py", targets=("x86-64",)):
    (folder / file).write_bytes(data)
    return read_library("demo", [folder / file], targets, {})


def refusal(folder, data):
    with pytest.raises(kk.CompileError) as caught:
        read(folder, data)
    return caught.value


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_the_way_a_spec_is_saved_changes_nothing(tmp_path, save):
    assert read(tmp_path, save(CLEAN), "my spéc (1).py").key == read(tmp_path, CLEAN.encode()).key


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        (CLEAN.replace("a * x", "x.melt"), "x.melt"),
        (CLEAN.replace("a * x", "a +* x"), "*"),
        ('"é"; missing\n', "missing"),
        ('"é"; one two\n', "two"),
    ],
    ids=["tracing", "syntax", "first line", "syntax in the first line"],
)
def test_the_way_a_spec_is_saved_moves_no_error(tmp_path, save, text, culprit):
    _, source, carets, *_ = str(refusal(tmp_path, save(text))).split("\n")
    assert source[carets.index("^") : len(carets)] == culprit


def test_carets_allow_for_wide_characters(tmp_path):
    assert str(refusal(tmp_path, '"漢字"; 無\n'.encode())).endswith("\n" + " " * 8 + "^^")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (CLEAN.encode("latin-1"), "spec.py:1:31: error: the byte 0xE9 is not UTF-8"),
        (CLEAN.encode("utf-16"), "spec.py:1:1: error: the byte 0xFF is not UTF-8"),
        (CLEAN.encode("utf-16-be"), "spec.py:1:62: error: the byte 0xE9 is not UTF-8"),
        (b"import os\n# \xe9\n", "spec.py:2:3: error: the byte 0xE9 is not UTF-8"),
        (b"# coding: runes\n", "unknown encoding: runes"),
        (b"# coding: hex\n", "not a text encoding"),
    ],
)
def test_another_encoding_is_named(tmp_path, data, words):
    error = refusal(tmp_path, data)
    assert (words in str(error), error.note) == (True, "save it as UTF-8")


def test_ascii_saved_as_utf16_without_a_mark_is_refused(tmp_path):
    message = str(refusal(tmp_path, "import os\n".encode("utf-16-le")))
    assert "spec.py" in message and "null bytes" in message


def test_an_imported_module_in_another_encoding_is_named(tmp_path):
    (tmp_path / "helpers.py").write_bytes("\n\n\nNAME = 'é'".encode("latin-1"))
    assert "helpers.py:4:9: error: the byte 0xE9" in str(refusal(tmp_path, b"import helpers"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f32, T[..., n]", "f32,T[...,n]"),
        ("f32, T[..., n]", r" f32 ,\n\tT [ ... , n , ] , "),
        ("f32, T[..., n]", "float32,\N{NO-BREAK SPACE}T[\N{HORIZONTAL ELLIPSIS}, n]"),
        ("f32 f64", " float32,float64, f32"),
    ],
)
def test_other_spellings_of_a_signature_give_the_same_code(tmp_path, old, new):
    clean, other = (read(tmp_path, text.encode()) for text in (CLEAN, CLEAN.replace(old, new)))
    assert [unit.key for unit in other.units] == [unit.key for unit in clean.units]


def test_targets_may_come_in_any_case_and_order(tmp_path):
    shouted = read(tmp_path, CLEAN.encode(), targets=["GFX90A", " SM_90", "X86-64"])
    assert shouted.key == read(tmp_path, CLEAN.encode(), targets=["x86-64", "sm_90", "gfx90a"]).key


def test_names_in_any_script_work_from_python(lib):
    assert_same(lib.glätten(मूल्य=f32([1, 2]), β=f32(3, 4)), f32([4, 6]))
    with pytest.raises(ValueError, match="लंबाई"):
        lib.glätten(f32(1, 2), np.ones(3, np.float32))


def test_names_in_any_script_work_from_c(tmp_path):
    folder = support.build(Path(__file__))
    (tmp_path / "main.c").write_text(f"""
        #include "{folder.name}.h"
        int main(void) {{
            float x = 1, y = 2, sum = 0;
            return {folder.name}_glätten(0, &x, &y, &sum, 1, 1) || sum != 3;
        }}""")
    flags = "-std=c99", "-Wall", "-Werror", f"-I{folder}", f"-Wl,-rpath,{folder}"
    library = folder / f"lib{folder.name}.so"
    subprocess.run(["cc", *flags, "main.c", library], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_a_spec_that_exits_fails_the_build(tmp_path):
    text = CLEAN.replace("a * x", "__import__('sys').exit(0)")
    assert "SystemExit" in refusal(tmp_path, text.encode()).message


def test_a_spec_that_changes_folder_does_not_move_the_output(tmp_path):
    before = Path.cwd()
    read(tmp_path, f"{CLEAN}import os; os.chdir({str(tmp_path)!r})".encode())
    assert Path.cwd() == before
