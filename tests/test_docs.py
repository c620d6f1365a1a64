"""The manual: its examples run, its links and paths exist, and its generated parts are current."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from elit_bert.config import Config, flatten
from tests.support import ROOT, SAMPLE

PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *(page for top in ("docs", "elit_bert", "tests") for page in (ROOT / top).rglob("*.md")),
    ]
)
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
SOURCE_PATH = re.compile(r"(?<![\w/.*$-])(?:\./)?([\w.-]+(?:/[\w.-]+)*\.(?:py|sh))\b")
SOURCE_FOLDER = re.compile(r"`((?:[\w-]+/)+)`")


def read(page):
    return (ROOT / page).read_text("utf-8")


def prose(page):
    return CODE_BLOCK.sub("", read(page))


def examples(page, language):
    return [code for its, code in CODE_BLOCK.findall(read(page)) if its == language]


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def is_source(path):
    """Say whether a path is a file, or a folder that holds more than stale bytecode."""
    return path.is_file() or any(child.is_file() for child in path.glob("*"))


def run_script(script, folder, bert=""):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "BERT": str(bert)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_named_source_files_exist():
    missing = []
    for page in PAGES:
        if page.name == "CHANGELOG.md":  # It names files that have moved.
            continue
        paths = SOURCE_PATH.findall(read(page))
        if page.name in ("architecture.md", "fidelity.md"):  # Elsewhere, folders are a user's.
            paths += SOURCE_FOLDER.findall(read(page))
        for path in set(paths) - {"evaluate.py", "udpipe2_client.py"}:  # SemEval's and UDPipe's
            if not any(is_source(base / path) for base in (ROOT, ROOT / "elit_bert", page.parent)):
                missing.append((page.name, path))
    assert missing == []


def test_the_source_names_only_pages_that_exist():
    sources = [ROOT / "pyproject.toml", ROOT / "run_all.sh"]
    sources += [path for top in ("elit_bert", "experiments") for path in (ROOT / top).rglob("*.py")]
    broken = [
        (source.name, link)
        for source in sources
        for link in re.findall(r"docs/[a-z-]+\.md(?:#[\w-]+)?", read(source))
        if not resolves(link, ROOT / "README.md")
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    assert pages - set(re.findall(r"\((docs/\S+\.md)\)", read("README.md"))) == {
        "docs/results-appendix.md"
    }


def test_the_generated_reference_is_current():
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["render_pages"]()
    stale = [page.name for page, text in pages.items() if read(page) != text]
    assert stale == [], "run python scripts/write_reference.py"


def test_every_setting_is_documented():
    manual = read("docs/settings.md")
    assert [key for key, _ in flatten(Config().model_dump()) if f"| `{key}` |" not in manual] == []


def test_the_readme_shows_the_real_output(tmp_path, capsys):
    command = examples("README.md", "sh")[0].splitlines()[-1]
    drawing, printed = examples("README.md", "text")
    assert run_script(command, tmp_path).strip() == drawing.strip()
    exec(examples("README.md", "python")[0], {})
    assert capsys.readouterr().out == printed


def test_the_tutorial_runs(tmp_path):
    script = "".join(examples("docs/tutorial.md", "sh")).replace("epochs = 15", "steps = 2")
    shown = run_script(
        script.replace("train pipeline", "train pipeline --max-minutes 0.1"), tmp_path
    )
    assert all(text in shown for text in ("# Ducks duck waves .", "proposed", "against", "cat"))
    assert all((tmp_path / name).exists() for name in ("errors.html", "parser/joint/curve.svg"))


def test_the_recipes_run_with_a_tiny_transformer(bert, tmp_path):
    for part in ("train", "dev", "test"):
        shutil.copy(SAMPLE / f"en-{part}.conllu", tmp_path / f"{part}.conllu")
        (tmp_path / f"{part}.conll").write_text("Ida B-PER\nLee I-PER\nleft O\n\n" * 4)
    (tmp_path / "news.txt").write_text("The bus left. It rained.\n\nWe stayed at home.\n")
    (tmp_path / "posts.jsonl").write_text('{"id": "p7", "body": "It shut early."}\n')
    script = "".join(each for each in examples("docs/recipes.md", "sh") if "run_all" not in each)
    briefly = r'\g<0> --bert "$BERT" --set training.steps=4'
    script = re.sub(r"elit-bert (train|compare) \w+", briefly, script)
    script = script.replace("--max-minutes 20", "--max-minutes 0.1")
    script = re.sub(r"inputs.bert=\S+", 'inputs.bert="$BERT" --seeds 1', script)
    shown = run_script(script, tmp_path, bert)
    assert "# We stayed at home." in shown
    assert "p7" in (tmp_path / "words.csv").read_text()
    assert "MiniLM" in (tmp_path / "study/report.md").read_text("utf-8")
