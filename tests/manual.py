"""Reading the docs: their examples, and their tables."""

import math
import os
import re
import subprocess
from functools import partial
from pathlib import Path

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]

# A block may be followed by the title and the table that it prints.
_TABLE = r"^\*\*.*\*\*\n\n(?:\|.*\n)+"
_BLOCK = re.compile(
    rf"^(?:<!-- (.+?) -->\n)?```(\w*)\n((?s:.*?))^```$(?:\n\n({_TABLE}))?", re.MULTILINE
)
_NUMBER = r"(?<![\w.])-?(?:\d[\d.]*(?:e-?\d+)?|inf)"
# Rounding decides an error below the first, a ratio above the second, and this many failures.
_TINY, _HUGE, _FAILURES = 1e-9, 1e8, 2


def follow(page, environment=None, studies=False):
    """Do what a page says, in the current folder. Blocks marked `study` need `studies`."""
    namespace = {"__name__": "__main__"}
    for note, language, code, table in _BLOCK.findall(page.read_text()):
        if note == "not run" or (note.startswith("study") and not studies):
            continue
        if note.startswith("file: "):
            Path(note.removeprefix("file: ")).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            # A study whose weights cannot be had still writes its cube, and exits with 1.
            output = shell(code, environment, (0, 1) if "may lack weights" in note else (0,))
            if table:
                _check_table(page, note, table, output)


def shell(code, environment=None, statuses=(0,)):
    result = subprocess.run(["bash", "-ec", code], env=environment, capture_output=True, text=True)
    assert result.returncode in statuses, f"{code}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def _check_table(page, note, stated, output):
    assert (found := re.search(_TABLE, output, re.MULTILINE)), f"No table in:\n{output}"
    printed = found[0]
    if os.environ.get("UPDATE") == "1":
        page.write_text(page.read_text().replace(stated, printed, 1))
    else:
        assert mismatches(stated, printed, note) == [], f"{page.name} should have:\n{printed}"


def mismatches(stated, printed, note=""):
    """The rows that differ by more than another processor's rounding would explain.

    Where chaos or training amplifies it, the `note` says `within N%`, and a verdict may be
    clear or not. It names after `except` the methods that rounding decides altogether.
    """
    within = re.search(r"within (\d+)%", note)
    share, exempt = int(within[1]) / 100 if within else 0.02, note.partition("except")[2].split()
    (head, own), (other_head, others) = _parsed(stated), _parsed(printed)
    if head != other_head or own.keys() != others.keys():
        return ["the title, the columns or the methods"]
    method = _cells(head[1]).index("method")
    return [
        names
        for names in own
        if names[method] not in exempt
        and not all(map(partial(_agree, share, not within), own[names], others[names]))
    ]


def _parsed(table):
    """The title and header, and the cells that are set flush right by those that are not."""
    title, _, header, rule, *lines = table.splitlines()
    count = rule.count(":--")
    cells = map(_cells, lines)
    return (re.sub(r"\d+/\d+", "", title), header), {tuple(c[:count]): c[count:] for c in cells}


def _agree(share, is_strict, *cells):
    figures, verdicts = zip(*map(_split, cells), strict=True)
    if len(set(verdicts)) > 1 and (
        is_strict or "" in figures or {*verdicts} == {"better", "worse"}
    ):
        return False
    scores, failures = zip(*(text.partition("[")[::2] for text in figures), strict=True)
    return _close(scores, share, _TINY) and _close([f or "0" for f in failures], share, _FAILURES)


def _split(cell):
    """A cell's figures, and its words."""
    return cell.partition(", ")[::2] if re.search(_NUMBER, cell) else ("", cell)


def _close(texts, share, slack):
    ours, theirs = ([*map(float, re.findall(_NUMBER, text))] for text in texts)
    if not (ours and theirs):
        return ours == theirs
    # The ends of a range may be written as one number.
    ends = zip((ours[0], ours[-1]), (theirs[0], theirs[-1]), strict=True)
    return all(
        math.isclose(*pair, rel_tol=share, abs_tol=slack)
        or _HUGE < min(pair) <= max(pair) < math.inf
        for pair in ends
    )


def _cells(line):
    return [cell.strip() for cell in line.split("|")[1:-1]]


def rows(page, heading):
    """The cells of the first table under a heading, without its header."""
    section = page.read_text().split(f"# {heading}\n")[1]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0]
    return [_cells(line) for line in table.splitlines()[2:]]
