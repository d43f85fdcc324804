"""When one of these fails, run scripts/translations.py and translate what it lists."""

import ast
import re
import unicodedata

import pytest
from babel.messages.catalog import Catalog
from babel.messages.mofile import read_mo

from scripts import translations
from tests.rig.lab import ROOT

(PATH,) = translations.CATALOGUES


@pytest.fixture(scope="module")
def catalogue():
    return translations.read(PATH)


@pytest.fixture(scope="module")
def pairs(catalogue):
    forms = translations.forms
    return [(forms(m.id)[-1], forms(m.string)[0]) for m in catalogue if m.id]


def test_the_catalogue_has_exactly_the_messages_of_the_source(catalogue):
    assert {m.id for m in catalogue} == {m.id for m in translations.extracted()}
    assert not catalogue.obsolete


def test_every_message_is_translated_with_the_same_placeholders(catalogue):
    assert list(translations.faults(catalogue)) == []


def test_the_compiled_catalogue_is_current(catalogue):
    def texts(messages):
        return {translations.forms(m.id)[0]: translations.forms(m.string) for m in messages if m.id}

    with PATH.with_suffix(".mo").open("rb") as file:
        assert texts(read_mo(file)) == texts(catalogue)


@pytest.mark.parametrize(
    ("english", "chinese", "flags", "fault"),
    [
        ("{used:memory} used", "", (), "untranslated"),
        ("{used:memory} used", "已用 {used:memory}", ("fuzzy",), "fuzzy"),
        ("{used:memory} used", "已用 {used}", (), "other placeholders"),
        ("{used:memory} used", "已用 {used:memory", (), "other placeholders"),
        ("argument %(name)s", "参数 %s", (), "other placeholders"),
        (("a file", "{count} files"), ("一个文件",), (), "other placeholders"),
    ],
)
def test_a_faulty_translation_is_named(english, chinese, flags, fault):
    catalogue = Catalog(locale="zh_CN")
    catalogue.add(english, chinese, flags=flags)
    assert [line.split(":")[0] for line in translations.faults(catalogue)] == [fault]


def test_messages_are_found_inside_f_strings():
    source = """f"{_('one')} {ngettext('two', 'twos', 2)} {_(name)}" + N_("three")"""
    assert set(translations.marked(source)) == {"one", ("two", "twos"), "three"}


def test_commands_and_flags_are_kept_as_they_are(pairs):
    verbatim = re.compile(r"`[^`]*`|(?<![\w-])--?[A-Za-z][\w-]*", re.ASCII)
    assert not [en for en, zh in pairs if set(verbatim.findall(en)) - set(verbatim.findall(zh))]


def test_a_translation_adds_only_characters_of_a_sure_width_that_gbk_has(pairs):
    added = {c for en, zh in pairs for c in zh if c not in en and not c.isascii()}
    assert {c for c in added if unicodedata.east_asian_width(c) not in "WF"} == set()
    assert {c for c in added if not c.encode("gbk", "ignore")} == set()


def calls_made_by_import(node):
    if isinstance(node, ast.Call):
        yield ast.unparse(node.func)
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
    parts = [node.args, *getattr(node, "decorator_list", ())] if is_function else None
    for child in parts or ast.iter_child_nodes(node):
        yield from calls_made_by_import(child)


def test_nothing_is_translated_by_an_import():
    early = [
        path.name
        for path in (ROOT / "gputui").rglob("*.py")
        if {"_", "ngettext"} & set(calls_made_by_import(ast.parse(path.read_text("utf-8"))))
    ]
    assert early == []


def test_the_catalogue_and_the_guide_use_one_word_for_each_term(pairs):
    guide = [ROOT / "README.zh-CN.md", *(ROOT / "docs/guide/zh-CN").glob("*.md")]
    texts = [*(zh for _en, zh in pairs), *(path.read_text("utf-8") for path in guide)]
    wanted = {"预订": "预留", "改动": "更改", "退出状态": "退出码"}
    assert {bad: good for bad, good in wanted.items() if any(bad in t for t in texts)} == {}
