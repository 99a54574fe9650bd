"""A kernel is compiled from its own text, however that is spelled and saved, and whatever becomes of the file."""

import importlib.util
import random
import sys
import unicodedata
import zipfile
import zipimport

import pytest
import torch
from running import kernel_of

import tegula

HEAD = "import tegula, tegula.language as tl\n"


@pytest.fixture(autouse=True)
def _quick_target(monkeypatch):
    monkeypatch.setenv("TEGULA_TARGET", "interpreter")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def imported(spec):
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return imported(importlib.util.spec_from_file_location(path.stem, path))


def stored(kernel):
    out = torch.zeros(1)
    kernel[(1,)](out)
    return out.item()


def factory(name, value, default=0):
    return (
        f"def make_{name}():\n    @tegula.jit\n    def part(x={default}):\n        return x\n"
        f"    @tegula.jit\n    def kernel(out):\n        tl.store(out, {value} + part())\n    return kernel\n"
    )


@pytest.mark.parametrize("above", [factory("zero", 0, 7), "\n", "# A remark.\n" * 30])
def test_factory_finds_its_text_where_it_has_moved(tmp_path, above):
    both = factory("one", 1) + factory("two", 2, 10)
    module = load(tmp_path / "moved.py", HEAD + both)
    (tmp_path / "moved.py").write_text(HEAD + above + both)
    assert (stored(module.make_one()), stored(module.make_two())) == (1, 12)


@pytest.mark.parametrize("edited", [factory("one", 5.0), factory("one", 1, 44), factory("one", 1) + "(", "pass\n"])
def test_factory_whose_text_is_gone(tmp_path, edited):
    unseen, seen = (load(tmp_path / f"{name}.py", HEAD + factory("one", 1)) for name in ("unseen", "seen"))
    seen.make_one()
    for name in ("unseen", "seen"):
        (tmp_path / f"{name}.py").write_text(HEAD + edited)
    assert stored(seen.make_one()) == 1
    with pytest.raises(tegula.CompilationError, match="edited after it was imported"):
        stored(unseen.make_one())


def test_reloaded_module_has_its_new_text(tmp_path):
    old, new = (load(tmp_path / "again.py", HEAD + factory("one", value) + "make_one()") for value in (1, 22))
    assert (stored(old.make_one()), stored(new.make_one())) == (1, 22)


PLAIN = HEAD + (
    "def make():\n    @tegula.jit\n    def kernel(out):\n        x = len('''é\n''') + \\\n1\n"
    "        if x > 0:\n            x += 1\n        tl.store(out, x)\n    return kernel\n"
)
SAVED = {
    "CRLF": PLAIN.replace("\n", "\r\n").encode(),
    "CR": PLAIN.replace("\n", "\r").encode(),
    "BOM": PLAIN.encode("utf-8-sig"),
    "tabs": PLAIN.replace("    ", "\t").encode(),
    "Latin-1": ("# coding: latin-1\n" + PLAIN).encode("latin-1"),
    "form feeds": (
        "\f\n# \f \u2028\n" + PLAIN.replace("        if", "\f\n\f        if").replace("    def", "\f    def")
    ).encode(),
    "no last newline": PLAIN.rstrip().encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_file_as_it_may_be_saved(tmp_path, how):
    assert stored(load(tmp_path / "saved.py", SAVED[how]).make()) == 4
    with zipfile.ZipFile(tmp_path / "archive.zip", "w") as archive:
        archive.writestr("zipped.py", SAVED[how])
    assert stored(imported(zipimport.zipimporter(str(tmp_path / "archive.zip")).find_spec("zipped")).make()) == 4


def test_names_are_normalised_wherever_they_stand(tmp_path):
    text = (
        "\u03f5 = 1\nclass Table: \ufb01rst = 2\n@tegula.jit\ndef e\u0301(\u00b5):\n    return \u03bc\n"
        "@tegula.jit\ndef kernel(\uff4fut):\n    tl.store(out, \u03f5 + Table.\ufb01rst + \u00e9(\u00b5=4))\n"
    )
    assert stored(load(tmp_path / "names.py", HEAD + text).kernel) == 7


def test_names_are_normalised_as_python_does():
    """Of characters that Unicode has had since 3.2, which every Python agrees on."""
    old = [c for c in map(chr, range(128, 0x30000)) if unicodedata.ucd_3_2_0.category(c) != "Cn"]
    letters = [c for c in old if f"x{c}".isidentifier() and unicodedata.normalize("NFKD", c) != c]
    marks = [c for c in old if f"x{c}".isidentifier() and unicodedata.combining(c)] + list(
        "\u1161\u11a8\u0301\u0323"
    ) * 40
    draw = random.Random(0)
    names = [f"x{c}" for c in letters if not "\uac00" < c < "\ud7a4"]
    names += [f"x{draw.choice(letters)}{''.join(draw.choices(marks, k=2))}" for _ in range(1000)]
    names += [unicodedata.normalize("NFKD", name) for name in draw.sample(names, 1000)]
    scope = {unicodedata.normalize("NFKC", name): 1 for name in names}
    assert stored(kernel_of(["out"], f"tl.store(out, len([{', '.join(names)}]))", **scope)) == len(names)
