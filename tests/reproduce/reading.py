"""Look into a written report."""

import csv
import shutil
import subprocess
from pathlib import Path

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")


def section(title, page="results/report.md"):
    """From the heading that starts so, to the next one of its level or above."""
    text = Path(page).read_text(encoding="utf-8")
    if f"\n### {title}" in text:
        return text.split(f"\n### {title}")[1].split("\n##")[0]
    return text.split(f"\n## {title}")[1].split("\n## ")[0]


def cells(text, first):
    """Those of the first row that starts with this cell, by their headings."""
    rows = [[c.strip() for c in x.split("|")[1:-1]] for x in text.splitlines() if x.startswith("|")]
    return next(dict(zip(rows[0], row, strict=True)) for row in rows if row[0] == first)


def csv_rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def compile_latex(tables, folder):
    """With booktabs alone. Returns LaTeX's log."""
    inputs = "".join(rf"\input{{{path.resolve()}}}\clearpage " for path in tables)
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}"
    (folder / "tables.tex").write_text(source + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "tables"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    return run.stdout
