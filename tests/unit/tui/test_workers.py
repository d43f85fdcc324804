"""How the app starts Textual's workers."""

import ast

from tests.rig.lab import ROOT


def test_a_worker_gets_a_function_since_quitting_may_cancel_it_before_it_awaits_a_coroutine():
    works = [
        (path.name, call.args[0])
        for path in (ROOT / "gputui" / "tui").rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".run_worker")
    ]
    called = {(name, ast.unparse(work.func)) for name, work in works if isinstance(work, ast.Call)}
    assert {function for _name, function in called} == {"partial"}, called
