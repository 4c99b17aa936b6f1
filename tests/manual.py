"""Reading the docs: their examples, and their tables."""

import re
import subprocess
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]

_BLOCK = re.compile(r"^(?:<!-- (.+?) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


def follow(page, environment=None):
    """Do what a page says, in the current folder."""
    namespace = {"__name__": "__main__"}
    for note, language, code in _BLOCK.findall(page.read_text()):
        if note.startswith("file: "):
            Path(note.removeprefix("file: ")).write_text(code)
        elif note != "not run" and language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif note != "not run" and language == "sh":
            shell(code, environment)


def shell(code, environment=None):
    result = subprocess.run(["bash", "-ec", code], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, f"{code}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def rows(page, heading):
    """The cells of the first table under a heading, without its header."""
    section = page.read_text().split(f"# {heading}\n")[1]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
