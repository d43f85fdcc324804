"""What the `m` key does: look, show the Plan, ask, run it, and say how it went."""

from typing import Any

from textual.app import App

from gputui.actions import mps
from gputui.actions.runner import run_plan
from gputui.model.problem import Problem
from gputui.monitor.fleet import Fleet
from gputui.text import _, printable
from gputui.tui.dialogs import DialogPrompter, Question
from gputui.wording import problems, prompts


async def toggle_mps(app: App[Any], prompter: DialogPrompter, fleet: Fleet, host: str) -> None:
    try:
        plan = mps.plan_toggle(host, await fleet.fresh_sample(host))
        words, commands = prompts.plan_words(plan), prompts.plan_commands(plan)
        if not await prompter.ask(
            Question(words.question, words.effect, commands, words.verb, "$ ")
        ):
            return
        await run_plan(plan, fleet)
    except Problem as problem:
        title = _("MPS on {host}").format(host=printable(host))
        await prompter.ask(Question(title, problems.describe(problem), (), None))
        return
    if plan.export_line:
        await show_export_line(app, prompter, words.success, plan.export_line)
    else:
        app.notify(words.success, markup=False)


async def show_export_line(app: App[Any], prompter: DialogPrompter, title: str, line: str) -> None:
    # Shown as well, because some terminals ignore the request to copy and never tell us.
    app.copy_to_clipboard(line)
    copied = _("Sent to the clipboard.")
    await prompter.ask(
        Question(title, f"{copied} {prompts.export_advice()}", [printable(line)], None)
    )
