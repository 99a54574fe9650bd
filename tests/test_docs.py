"""The manual stays true: its code is quoted from programs that run, its transcripts are real, and its links lead on."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CHAPTERS = sorted(ROOT.glob("docs/manual/tutorial/[0-9]*.md"))
TUTORIAL = ROOT / "examples/tutorial"

# Each page, the languages of the blocks that it quotes, and the folder that they are from.
QUOTING = [
    *((chapter, "python", TUTORIAL) for chapter in CHAPTERS),
    (ROOT / "CONTRIBUTING.md", "cpp", ROOT / "src"),
    (ROOT / "docs/manual/c.md", "c|cmake|python", ROOT / "examples/c"),
    (ROOT / "docs/manual/cpp.md", "cpp", ROOT / "examples/cpp"),
    (ROOT / "docs/manual/rust.md", "rust", ROOT / "rust/examples"),
]


def blocks(page, languages):
    return re.findall(rf"^ *```(?:{languages})\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)


def unindented(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


def transcripts(page):
    """Each command of a page's `console` blocks, with the output that is shown for it."""
    return [step.split("\n", 1) for block in blocks(page, "console") for step in re.split(r"(?m)^\$ ", block)[1:]]


@pytest.mark.parametrize(("page", "languages", "folder"), QUOTING, ids=[page.name for page, _, _ in QUOTING])
def test_code_is_quoted_from_the_examples(page, languages, folder):
    files = [file for file in sorted(folder.rglob("*.*")) if file.suffix != ".pyc"]
    examples = "".join(unindented(file.read_text()) for file in files)
    quotations = blocks(page, languages)
    assert quotations
    assert [block for block in quotations if unindented(block) not in examples] == []


@pytest.mark.parametrize(
    ("command", "shown"), [pytest.param(*step, id=step[0]) for chapter in CHAPTERS for step in transcripts(chapter)]
)
def test_tutorial_shows_real_output(command, shown, tmp_path):
    """`...` stands for any text. Where times are shown, all figures may differ."""
    prelude = 'python() { "$PYTHON" "$@"; }; tegula() { python -m tegula "$@"; }\n'
    # With more threads, chance would decide which two programs a race is reported for.
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
    for example in TUTORIAL.glob("*.py"):
        (tmp_path / example.name).write_text(example.read_text())
    result = subprocess.run(
        ["bash", "-c", prelude + command], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    output = result.stdout.replace(f"{tmp_path}/", "")
    if " ms " in shown:
        shown, output = (re.sub(r" *[\d.]+", " 0", text) for text in (shown, output))
    assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), output


def test_tutorial_runs_every_example():
    commands = " ".join(command for chapter in CHAPTERS for command, _ in transcripts(chapter))
    assert {example.name for example in TUTORIAL.glob("*.py")} == set(re.findall(r"\w+\.py", commands))


def test_paths_in_the_guide_for_contributors_exist():
    paths = re.findall(
        r"`((?:src|tests|scripts|python|cmake|include|rust)/[^` ]*)", (ROOT / "CONTRIBUTING.md").read_text()
    )
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def variables_read_by(source):
    """Quoted names that have our prefix or Triton's, or that stand on a line which reads the environment."""
    reads = r"environment(_flag)?\(|Environment::find|getenv|environ\.get|in os\.environ|env::var|ENV\b"
    declares = r"\bvariable\b|_Flag|_Variable"
    return {
        name
        for line in source.splitlines()
        for name in re.findall(r'"([A-Z][A-Z0-9_]+[A-Z0-9])=?"', line)
        if name.startswith(("TEGULA_", "TRITON_")) or re.search(f"{reads}|{declares}", line)
    }


def test_every_environment_variable_is_in_the_table():
    folders = "src", "include", "python", "stdlib", "rust/src", "julia/src"
    suffixes = ".cpp", ".h", ".hpp", ".py", ".pth", ".rs", ".jl"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in suffixes]
    read = set().union(*(variables_read_by(file.read_text()) for file in [*files, ROOT / "rust/build.rs"]))
    set_by_cargo = {"CLIPPY_ARGS", "OUT_DIR"}

    first_cells = re.findall(r"^\| ([^|]*)", (ROOT / "docs/manual/environment.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)", " ".join(first_cells))) == sorted(read - set_by_cargo)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            goal = page.parent / path if path else page
            if not goal.exists() or (anchor and anchor not in anchors(goal)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
