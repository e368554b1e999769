"""Checks that the files and headings that the manual names exist."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
FOLDERS = "benchmarks|cmake|docs|examples|include|lib|python|scripts|test|tools"


def anchors(page):
    for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M):
        yield re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


for page in [root / "README.md", *root.glob("docs/**/*.md")]:
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            print(f"{page.name}: no {file}#{anchor}")
    for path in re.findall(rf"`((?:{FOLDERS})/[\w/.-]*)`", text):
        if not (root / path).exists():
            print(f"{page.name}: no {path}")
print("done")
