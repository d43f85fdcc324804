"""The script that runs on a host before its shell, so that jobs in tmux get the shell's GPU.

A tmux server gives each new pane the environment of its own first start, whoever asks for the
pane. Its option `update-environment` lists the variables that it takes from the asking client
instead. A plain name there would also remove the variable from each session that a client without
it attaches. A pattern, as in `CUDA_VISIBLE_DEVICE[S]`, removes nothing, but needs tmux 3.2.

So while the shell lives, each of the user's tmux servers has such patterns. When it ends, they are
removed, and the sessions that were there before get their own values back. This needs nothing of
the login shell, and writes no file.
"""

import re
import shlex
from collections.abc import Mapping

from gputui.i18n.text import _, printable, space_after
from gputui.probe.mps import DEVICES_VARIABLE, PIPE_VARIABLE

# /proc/net/unix lists the servers that live, also those of `tmux -L` and of a TMUX_TMPDIR.
# The pid is the shell's own, so it keeps the entries of two such shells apart.
_FOR_EACH_VARIABLE = r"""
t() { timeout 2 tmux -S "$socket" "$@"; };
each() {
  sed -n "s|^[^/]* \(/.*/tmux-$uid/[^/]*\)$|\1|p" /proc/net/unix | sort -u |
  while read -r socket; do
    [ -O "$socket" ] && at=$(($$ * 10)) && for name in $names; do
      eval "value=\$$name";
      at=$((at + 1));
      entry="update-environment[$at]";
      pattern="${name%?}[${name#"${name%?}"}]";
      "$@" </dev/null;
    done;
  done;
};
"""
# A server that has started since the shell did, and has our GPU, was started from the shell.
# It would give the variables to all later sessions, so only its present ones keep them.
_ADOPT = r"""
adopt() {
  t show -g update-environment | grep -qF "$entry " && return;
  sessions=$(t ls -F "#{session_id}") || return;
  if [ $1 = later ] && [ "$(t showenv -g $devices)" = "$devices=$gpu" ]; then
    for session in $sessions; do
      t showenv -t $session $name || t setenv -t $session $name "$value";
    done;
    t setenv -gu $name;
  else
    for session in $sessions; do
      t set -o -t $session @gputui-$at "$(t showenv -t $session $name || echo unset)";
    done;
  fi;
  t set -g "$entry" "$pattern";
};
"""
_RELEASE = r"""
release() {
  t set -gu "$entry";
  for session in $(t ls -F "#{session_id}"); do
    before=$(t show -v -t $session @gputui-$at) || continue;
    t set -u -t $session @gputui-$at;
    [ "$(t showenv -t $session $name)" = "$name=$value" ] && case $before in
      unset) t setenv -u -t $session $name;;
      -*) t setenv -r -t $session $name;;
      *) t setenv -t $session $name "${before#*=}";;
    esac;
  done;
};
"""
_START_UP_FILES = (
    "/etc/profile /etc/profile.d/* /etc/bash.bashrc ~/.profile ~/.bash_profile ~/.bash_login"
    " ~/.bashrc ~/.zshenv ~/.zprofile ~/.zshrc ~/.tcshrc ~/.cshrc ~/.login"
    " ~/.config/fish/config.fish ~/.config/fish/conf.d/*"
)
_SETS_ONE = (
    "^[[:space:]]*(export +|setenv +|unset(env)? +|set( +-[^ ]+)+ +)?"
    f"({DEVICES_VARIABLE}|{PIPE_VARIABLE})(=|[[:space:]]|$)"
)
# Arguments: the variables' names, three sentences, and the options of the shell.
_MAIN = f"""
names=$1 devices={DEVICES_VARIABLE} gpu=${DEVICES_VARIABLE};
uid=$(id -u) version=$(tmux -V 2>/dev/null);
case $version in
  ""|"tmux "[012].*|"tmux 3."[01]|"tmux 3."[01][a-z]) printf "%b\\n" "$3";;
  *) printf "%b\\n" "$2";;
esac;
grep -lsE '{_SETS_ONE}' {_START_UP_FILES} |
  while read -r file; do printf "%b%s\\n" "$4" "$file"; done;
[ -z "$version" ] || (
  each adopt first;
  trap "" HUP INT QUIT TSTP;
  cd /;
  {{ while sleep 1 && kill -0 $$; do each adopt later; done; each adopt later; each release; }} &
) </dev/null >/dev/null 2>&1;
shift 4;
exec "${{SHELL:-/bin/sh}}" "$@"
"""
# On one line, because tcsh takes no line break in quotes.
_SCRIPT = re.sub(r"\n\s*", " ", _FOR_EACH_VARIABLE + _ADOPT + _RELEASE + _MAIN).strip()


def command(variables: Mapping[str, str], *shell_options: str) -> list[str]:
    """The command that opens the user's shell with these variables, and says who else gets them."""
    with_tmux = _(
        "New tmux sessions get this GPU too, as do new windows of one that you attach.\n"
        "Windows that are open already, tmux -S and running screen sessions do not."
    )
    without_tmux = _("A job in tmux or in a running screen session does not get this GPU.")
    env = ["env", *(f"{name}={value}" for name, value in variables.items())]
    way_out = _("There, put this before your command:") + "\n  " + printable(shlex.join(env))
    overridden = _("A start-up file may replace these variables:")
    overridden += space_after(overridden)
    sentences = [f"{with_tmux}\n{way_out}", f"{without_tmux}\n{way_out}", overridden]
    escaped = [text.replace("\\", "\\\\").replace("\n", "\\n") for text in sentences]  # for %b
    # The GPU's variable comes last, because it shows which servers the shell has started.
    names = " ".join(sorted(variables, key=lambda name: name == DEVICES_VARIABLE))
    return [*env, "sh", "-c", _SCRIPT, "gputui-shell", names, *escaped, *shell_options]
