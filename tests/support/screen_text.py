"""Reads output that should be Chinese: the English left in it, and where its words stand."""

import ast
import re
import unicodedata
from functools import cache

from gputui.doctor.catalog import RULES
from scripts import translations
from tests.rig.lab import ROOT

_KEYS = "enter esc space tab shift bksp ctrl Nn"
_UNITS = "MB GB TB kB MHz MIG"
_PRODUCTS = "bash zsh fish powershell Prometheus slurm"
# A path, a flag, a number with its unit, and a word that was cut short are not prose.
_NOT_PROSE = re.compile(r"(?<![\w-])-[!-~]+|[!-~]*[/_=@\d…][!-~]*", re.ASCII)

# Else "free" would be allowed everywhere, for `gputui free` stands in a translation.
_COMMAND = re.compile(r"gputui (?:completion [a-z]+|[a-z][a-z-]+)(?![a-z|])|[a-z]+(?:\|[a-z]+)+")


def words(text):
    return set(re.findall(r"[A-Za-z]{2,}(?:[-.][A-Za-z]+)*", text))


def _data_in(package):
    for path in (ROOT / "gputui" / package).glob("*.py"):
        source = path.read_text("utf-8")
        nodes = list(ast.walk(ast.parse(source)))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        prose = {*translations.marked(source), *(getattr(d, "value", None) for d in docstrings)}
        yield from (
            str(n.value) for n in nodes if isinstance(n, ast.Constant) and n.value not in prose
        )


@cache
def _never_translated():
    (path,) = translations.CATALOGUES
    chinese = " ".join(translations.forms(m.string)[0] for m in translations.read(path) if m.id)
    kept = re.sub(r"\{[^}]*\}|%\(\w+\)", " ", _COMMAND.sub(" ", chinese))
    return words(" ".join([_KEYS, _UNITS, _PRODUCTS, kept, *RULES, *_data_in("demo")]))


def english_in(text, besides=""):
    """The words that come neither from a translation nor from the demo's data."""
    prose = _NOT_PROSE.sub(" ", _COMMAND.sub(" ", text))
    return words(prose) - _never_translated() - words(besides)


def cells_of(text):
    """As a terminal counts them, and not by the library that the product uses."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def column_of(pattern, line):
    return cells_of(line[: re.search(pattern, line).start()])


def badly_joined(text):
    """Where code has put a space after Chinese punctuation, or a Latin semicolon after a word."""
    return re.findall(
        r".{,8}(?:[\u3002\uff01\uff0c\uff1a\uff1b\uff1f] [\w`]|[一-鿿\uff09]; ).{,8}", text
    )
