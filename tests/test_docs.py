import re

import pytest

from tools.reference import DOCS, current

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_current_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert text == current(text), "run: tools/uv run python -m tools.reference"
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text())) == {page.name for page in PAGES[1:]}


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`((?:wisp|tests|resources)/[\w/.]*)`", (DOCS / "architecture.md").read_text())
    missing = [path for path in paths if not (DOCS.parent / path).exists() and not re.search("licence|ruby|NAME", path)]
    assert paths and not missing


def test_each_file_on_the_path_of_a_turn_defines_the_name_to_begin_at():
    rows = re.findall(r"^\| \d+ \| `(wisp/\S+)` \| `(\w+)`", (DOCS / "architecture.md").read_text(), re.MULTILINE)
    assert len(rows) >= 10
    for file, name in rows:
        assert re.search(rf"(def|class) {name}\b", (DOCS.parent / file).read_text()), f"{name} in {file}"
