import re

import pytest

from support.paths import REPOSITORY_ROOT

PAGES = [
    x for pattern in ("*.md", "docs/*.md", "benchmarks/*.md") for x in REPOSITORY_ROOT.glob(pattern)
]


def list_anchors(path):
    headings = re.findall(r"^#+ (.+)$", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / file if file else page
        assert path.exists(), file
        assert not anchor or anchor in list_anchors(path), f"{file}#{anchor}"
