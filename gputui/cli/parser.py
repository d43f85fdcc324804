"""The parser of a command line, with errors that say what may have been meant."""

import argparse
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NoReturn

from gputui.cli import argparse_internals
from gputui.i18n.text import _


class UsageError(Exception):
    """The command line is wrong. The program exits with 2."""


class Parser(argparse.ArgumentParser):
    examples: Mapping[str, str] = {}  # command lines for --help, each with what it does
    advice_on_unknown = ""  # for an unknown flag that is like none of this parser's

    def format_help(self) -> str:
        from gputui.cli import help_text

        return help_text.render(self, self.examples)

    def error(self, message: str) -> NoReturn:
        raise UsageError(
            _("{error}. See `{program} --help`.").format(error=message, program=self.prog)
        )

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """Takes options anywhere among the operands."""
        if {"-h", "--help"} & set(takewhile("--".__ne__, words)):
            self.parse_args(["-h"])  # intermixed parsing would hide the operands from the help
        actions = [each for _title, some in argparse_internals.sections(self) for each in some]
        flags = {flag: action for action in actions for flag in action.option_strings}
        operands = _operands(words, flags)
        for word in filter(re.compile("[\u2010-\u2015\u2212\uff0d]").match, operands):
            sentence = _("Type the dashes of '{word}' with an English keyboard.")
            raise UsageError(sentence.format(word=word[:40]))
        try:
            options, unknown = self.parse_known_intermixed_args(words)
        except UsageError:
            self._check_operands([each for each in actions if not each.option_strings], operands)
            raise
        if unknown:
            advice = self._advice_on(unknown[0], flags)
            self.error(_("unrecognized arguments: %s") % " ".join(unknown) + advice)
        return options

    def _check_operands(self, wanted: list[argparse.Action], given: list[str]) -> None:
        """Explains operands that are missing or swapped, which argparse would only name."""
        required = [action for action in wanted if action.nargs is None]
        is_short = len(given) < len(required)
        if len(required) == 2 and (verbs := list(required[1].choices or ())):
            if is_short or (given[0] in verbs and given[1] not in verbs):
                host = next((word for word in given if word not in verbs), "HOST")
                verb = next((word for word in given if word in verbs), verbs[0])
                sentence = _("Name the host, and then one of {verbs}, as in `{example}`.")
                example = f"{self.prog} {host} {verb}"
                raise UsageError(sentence.format(verbs=", ".join(verbs), example=example))
        elif is_short and self.examples:
            names = ", ".join(str(each.metavar or each.dest) for each in required[len(given) :])
            example = _(" (as in `{example}`)").format(example=next(iter(self.examples)))
            self.error(_("the following arguments are required: %s") % names + example)

    def _advice_on(self, word: str, flags: Mapping[str, argparse.Action]) -> str:
        from gputui.cli import suggestions

        if re.fullmatch(r"-[pP]\d*|--port(=.*)?", word):
            return (
                _(" (write the port as host:2222)") if "-P" not in flags else suggestions.hint("-P")
            )
        names = [flag.removeprefix("--") for flag in flags if flag.startswith("--")]
        meant = word[:1] == "-" and suggestions.closest(word.partition("=")[0].lstrip("-"), names)
        return suggestions.hint(f"--{meant}") if meant else self.advice_on_unknown


def _operands(words: Sequence[str], flags: Mapping[str, argparse.Action]) -> list[str]:
    """The words that are neither options nor the values of these options."""
    values = {at + 1 for at, word in enumerate(words) if word in flags and flags[word].nargs != 0}
    return [word for at, word in enumerate(words) if at not in values and not word.startswith("-")]
