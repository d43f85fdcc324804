"""Which GPU a job gets in real tmux, when it is started from the shell that `s` opens."""

import pytest

from gputui.session.shell_command import ssh_arguments
from gputui.ssh.config.target import SshOptions, parse_target
from tests.rig.lab import wait_for
from tests.rig.terminal import Terminal

PIPE = "/tmp/my $mps"
VARIABLES = {"CUDA_VISIBLE_DEVICES": "GPU-2", "CUDA_MPS_PIPE_DIRECTORY": PIPE}
OURS = f"GPU-2|{PIPE}"
JOB = 'echo "$CUDA_VISIBLE_DEVICES|$CUDA_MPS_PIPE_DIRECTORY" >/tmp/$1.new; mv /tmp/$1.new /tmp/$1'


def server_with_tmux(lab, shell=None):
    server = lab.add(shell=shell, tmux=True)
    server.install("job", f"PATH=/bin; {JOB}; exec sleep 600")
    server.offer_to_root("tmux")  # /etc/profile resets PATH
    (server.home / ".tmux.conf").write_text("set -g default-shell /bin/sh\n")
    return server


def open_shell(lab):
    arguments = ssh_arguments(parse_target("lab9"), SshOptions(str(lab.config)), VARIABLES)
    terminal = Terminal(*arguments, program=["ssh"])
    terminal.expect("before your command")
    return terminal


def job(name):
    return f"/run/rig/bin/job {name}"


def seen_by(server, name):
    return wait_for(lambda: server.run(f"cat /tmp/{name} 2>/dev/null; true")).strip()


def settings(server):
    """All that the shell may change in the server, and in the session `old`."""
    return server.run(
        "tmux show -g; tmux showenv -g; tmux show -t old;"
        " tmux showenv -t old CUDA_VISIBLE_DEVICES; true"
    )


@pytest.mark.parametrize("shell", [None, "tcsh", "fish"])
def test_a_running_server_gives_my_gpu_to_my_jobs_alone_and_is_left_as_it_was(isolated_lab, shell):
    server = server_with_tmux(isolated_lab, shell)
    server.run(f"CUDA_VISIBLE_DEVICES=0 tmux new -d -s old {job('first')}")
    before = settings(server)
    with open_shell(isolated_lab) as terminal:
        assert "New tmux sessions get this GPU too" in terminal.output
        terminal.type(f"tmux new -d -s mine {job('mine')}\r")
        assert seen_by(server, "mine") == OURS
        server.run(f"tmux new -d {job('unrelated')}")
        assert seen_by(server, "unrelated") == "0|"
        terminal.type(f"tmux attach -t old \\; new-window {job('window')} \\; detach\r")
        assert seen_by(server, "window") == OURS
        terminal.expect("detached")
    # The connection was cut, which leaves the least chance to tidy up.
    wait_for(lambda: settings(server) == before)
    server.run(f"tmux neww -t old {job('old')}; tmux neww -t mine {job('kept')}")
    assert (seen_by(server, "old"), seen_by(server, "kept")) == ("0|", OURS)


def test_a_server_that_my_shell_starts_does_not_tie_later_sessions_to_my_gpu(isolated_lab):
    server = server_with_tmux(isolated_lab)
    with open_shell(isolated_lab) as terminal:
        terminal.type(f"tmux -L other new -d -s mine {job('mine')}; exit\r")
        assert terminal.finish() == 0
    assert seen_by(server, "mine") == OURS
    wait_for(lambda: "CUDA" not in server.run("tmux -L other showenv -g"))
    server.run(f"tmux -L other new -d {job('later')} \\; neww -t mine {job('kept')}")
    assert (seen_by(server, "later"), seen_by(server, "kept")) == ("|", OURS)


def test_a_start_up_file_that_starts_tmux_gets_the_gpu_and_one_that_sets_another_is_named(
    isolated_lab,
):
    server = server_with_tmux(isolated_lab)
    server.run(f"CUDA_VISIBLE_DEVICES=0 tmux new -d {job('first')}")
    (server.home / ".bash_profile").write_text(
        f"# export CUDA_VISIBLE_DEVICES=3\nexec tmux new {job('rc')}\n"
    )
    (server.home / ".tcshrc").write_text("  setenv CUDA_VISIBLE_DEVICES 3\n")
    with open_shell(isolated_lab) as terminal:
        assert seen_by(server, "rc") == OURS
        terminal.expect("may replace these variables: /home/me/.tcshrc")
        assert ".bash_profile" not in terminal.output


def test_with_an_old_tmux_the_banner_says_that_a_job_there_misses_the_gpu(isolated_lab):
    server = isolated_lab.add()
    server.install("tmux", "echo tmux 3.0a")
    with open_shell(isolated_lab) as terminal:
        terminal.expect(f"env CUDA_VISIBLE_DEVICES=GPU-2 'CUDA_MPS_PIPE_DIRECTORY={PIPE}'")
        assert "A job in tmux or in a running screen session does not get" in terminal.output
