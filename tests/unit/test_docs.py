"""The manual's links resolve, and the Chinese guide says what the English one says."""

import functools
import itertools
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from scripts import translations

ROOT = Path(__file__).parents[2].resolve()
ENGLISH = ROOT / "docs/guide"
CHINESE = ENGLISH / "zh-CN"
GUIDE = sorted(page.name for page in ENGLISH.glob("*.md"))
PARSER = MarkdownIt().enable("table")


@functools.cache
def tokens(page):
    return PARSER.parse(page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub gives the headings, in order."""
    headings = [
        text.content
        for start, text in itertools.pairwise(tokens(page))
        if start.type == "heading_open"
    ]
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(page):
    """The file and the anchor of each link and picture within the project."""
    for block in tokens(page):
        for token in block.children or ():
            target = token.attrGet("href") or token.attrGet("src")
            if target and "://" not in target:
                path, _, anchor = unquote(target).partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def destinations(page):
    """Where the links lead, in a form that is the same in both languages."""
    return sorted(
        (re.sub(r"[/\\.]zh-CN", "", str(file)), anchors(file).index(anchor) if anchor else -1)
        for file, anchor in links(page)
    )


def outline(page):
    parts = ("heading_open", "fence", "tr_open", "list_item_open")
    return [token.tag for token in tokens(page) if token.type in parts]


def commands(page):
    """What the reader is to type. Comments and the program's output are translated."""
    lines = []
    for token in tokens(page):
        if token.type == "fence" and token.info == "console":
            lines += [line for line in token.content.splitlines() if line.startswith("$ ")]
        elif token.type == "fence" and token.info != "text":
            lines += [re.sub(r" +# .*", "", line) for line in token.content.splitlines()]
    return lines


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {file.name}#{anchor}"
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_both_guides_have_the_same_pages():
    assert sorted(page.name for page in CHINESE.glob("*.md")) == GUIDE


@pytest.mark.parametrize("name", GUIDE)
def test_a_chinese_page_keeps_in_step_with_the_english_one(name):
    english, chinese = ENGLISH / name, CHINESE / name
    assert next(links(english)) == (chinese, "")
    assert next(links(chinese)) == (english, "")
    assert outline(chinese) == outline(english)
    assert commands(chinese) == commands(english)
    assert destinations(chinese) == destinations(english)


@pytest.mark.parametrize(
    ("readme", "guide"), [("README.md", ENGLISH), ("README.zh-CN.md", CHINESE)]
)
def test_a_readme_links_to_every_page_of_its_own_guide(readme, guide):
    pages = {file for file, _ in links(ROOT / readme) if ENGLISH in file.parents}
    assert pages == {guide / name for name in GUIDE}


def test_troubleshooting_quotes_messages_that_exist():
    messages = "\n".join(
        form
        for message in translations.read(translations.CATALOGUES[0])
        for form in (*translations.forms(message.id), *translations.forms(message.string))
    )
    known = re.sub(r"\{.*?\}", "…", messages)
    for guide in (ENGLISH, CHINESE):
        page = (guide / "troubleshooting.md").read_text("utf-8")
        quotes = re.findall("`(.+?)`", " ".join(re.findall(r"(?m)^\| (`.+?) \|", page)))
        assert quotes
        assert [quote for quote in quotes if quote not in known] == []
