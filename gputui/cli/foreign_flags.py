"""The flags of scp and pscp that `cp` lacks: what stands in for each, or what to do instead."""

import re

from gputui.cli.options import UsageError
from gputui.i18n.text import N_, _

# Those with nothing in their place ask for what happens anyway.
_ACCEPTED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("-2", "-s", "-T"), ()),
    **dict.fromkeys(("-sftp", "-ssh", "-agent", "-unsafe", "-noshare"), ()),
    **dict.fromkeys(("-sanitise-stderr", "-no-sanitise-stderr"), ()),
    "-batch": ("-B",),
    "-ipv4": ("-4",),
    "-ipv6": ("-6",),
    "-noagent": ("-o", "IdentityAgent=none"),
}

_LEAVE_OUT = N_("Remove this option.")
_USE_A_KEY = N_(
    "Log in with a key (see `gputui install-key`), or remove this option to be "
    "asked for the password."
)
_SFTP_ONLY = N_(
    "gputui always uses SFTP, so the server must support it, and paths need no "
    "extra shell quotes. Remove this option."
)
_OWN_SSH = N_(
    "gputui does not connect through another program. Give the ssh options with -F, -J or -o."
)
_NO_LOG = N_("Use -v to see more.")
_REFUSED = {
    "-1": N_("Only SSH version 2 is supported. Remove this option."),
    "-c": N_("A fast cipher is chosen for you. Remove this option."),
    "-X": N_("Requests are tuned for you. Remove this option, or see -l and --connections."),
    "-D": N_("To copy on this machine, name two local paths."),
    "-d": N_("End the target with / to require that it is a folder."),
    "-load": N_("Tick the session in gputui's list of hosts. Then write NAME:path."),
    "-ls": N_("Use --dry-run, or the Files pane of `gputui HOST`."),
    "-proxycmd": N_("Use -J, or -o ProxyCommand=COMMAND."),
    "-cert": N_("Use -o CertificateFile=FILE."),
    "-loghost": N_("Use -o HostKeyAlias=NAME."),
    "-hostkey": N_(
        "Accept the key once in a terminal, or name a file that has it with "
        "-o UserKnownHostsFile=FILE."
    ),
    **dict.fromkeys(("-pw", "-pwfile"), _USE_A_KEY),
    **dict.fromkeys(("-O", "-scp"), _SFTP_ONLY),
    **dict.fromkeys(("-S", "-share", "-ssh-connection"), _OWN_SSH),
    **dict.fromkeys(("-sshlog", "-sshrawlog", "-logoverwrite", "-logappend"), _NO_LOG),
    **dict.fromkeys(("-f", "-t", "-M", "-pgpfp", "-no-trivial-auth", "-restrict-acl"), _LEAVE_OUT),
}


def is_known(flag: str) -> bool:
    return flag in _ACCEPTED or flag in _REFUSED


def translate(flag: str) -> tuple[str, ...]:
    """Our flags for one of scp's or pscp's. Any other flag is returned as it is."""
    if flag in _REFUSED:
        sentence = _("{flag} is not supported. {advice}")
        raise UsageError(sentence.format(flag=flag, advice=_(_REFUSED[flag])))
    return _ACCEPTED.get(flag, (flag,))


def refuse_password(argument: str) -> None:
    """Refuses pscp's -pw in any spelling. The message does not repeat it, since the password may be
    stuck to the flag.
    """
    if match := re.match("-(?:-|[346ABCRpqrv]*)(pw(?:file$)?)", argument):
        translate(f"-{match[1]}")
