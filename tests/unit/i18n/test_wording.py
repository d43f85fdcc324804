import ast
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gputui.actions.catalog import ACTIONS
from gputui.actions.plan import Plan, always
from gputui.doctor.catalog import RULES
from gputui.i18n import units
from gputui.i18n.text import printable
from gputui.model.errors import ErrorCode
from gputui.model.gpu import Gpu
from gputui.present import errors, plans, transfer_errors, transfers
from gputui.transfer.types.failure import FailureReason
from gputui.transfer.types.notice import NoticeKind
from tests.rig.lab import ROOT


def test_every_error_code_and_reason_has_a_sentence():
    assert set(errors.SENTENCES) == set(ErrorCode)
    assert set(transfer_errors.SENTENCES) == set(FailureReason)
    assert set(transfers.NOTICES) == set(NoticeKind)


def test_every_rule_and_action_has_its_words():
    assert all(rule.label and rule.explanation for rule in RULES.values())
    for action in ACTIONS.values():
        plan = Plan(action, "lab9", (), always, always, gpus=(Gpu(0),))
        assert all(text and "{" not in text for text in plans.words(plan))


def test_every_error_in_the_source_gives_what_its_sentence_names():
    checked = 0
    for path in (ROOT / "gputui").rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "GputuiError":
                for node in ast.walk(call.args[0]):
                    if ast.unparse(node).startswith("ErrorCode.") and isinstance(
                        node, ast.Attribute
                    ):
                        parts = string.Formatter().parse(errors.SENTENCES[ErrorCode[node.attr]])
                        named = {name for _, name, _, _ in parts if name}
                        assert named <= {keyword.arg for keyword in call.keywords}, path
                        checked += 1
    assert checked > 40


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters(categories=["Cs"])))
def test_printable_text_is_one_line_without_controls(text):
    shown = printable(text)
    assert len(shown.splitlines()) <= 1
    assert not [c for c in shown if ord(c) < 0x20 or 0x7F <= ord(c) < 0xA0 or c == "\u202e"]
    assert shown.encode().decode() == shown


def test_printable_leaves_ordinary_text_alone():
    assert printable("训练 [rank0] é \\") == "训练 [rank0] é \\"


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (units.number(None, "W"), "-"),
        (units.number(0, "W"), "0W"),
        (units.memory(1023 << 20), "1.0G"),
        (units.memory_of(None, 24 << 30), "-/24G"),
        (units.memory_of(140 << 30, 141 << 30), "140/141G"),
        (units.size(999_600), "1.0 MB"),
        (units.duration(59.6), "1m00s"),
        (units.duration(90_000), "1d01h"),
    ],
)
def test_units(shown, expected):
    assert shown == expected
