"""`gputui completion bash|zsh|fish|powershell`"""

from typing import Protocol

from argcomplete.shell_integration import shellcode

from gputui.cli.options import CommonOptions, Parser, new_parser
from gputui.i18n.text import _


class Options(CommonOptions, Protocol):
    shell: str


def make_parser() -> Parser:
    description = _("Print the script that lets a shell complete gputui and gscp.")
    parser = new_parser("gputui completion", description)
    line_for = _("a line for {file}").format
    parser.examples = {
        'eval "$(gputui completion bash)"': line_for(file="~/.bashrc"),
        'eval "$(gputui completion zsh)"': line_for(file="~/.zshrc"),
        "gputui completion fish | source": line_for(file="~/.config/fish/config.fish"),
        "gputui completion powershell | Out-String | Invoke-Expression": line_for(file="$PROFILE"),
    }
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))
    return parser


async def run(options: Options) -> int:
    # The script only calls the program back, so it need not be made again after an upgrade.
    print(shellcode(["gputui", "gscp"], use_defaults=False, shell=options.shell))
    return 0
