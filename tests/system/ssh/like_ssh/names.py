"""Names of hosts and users, and what an alias may carry."""

from tests.rig.logins import configure
from tests.system.ssh.like_ssh.clients import Case


def alias_with_punctuation(lab):
    lab.add()
    alias = "实验室（内网）：9号机#1=a"  # noqa: RUF001
    lab.config.write_text(lab.config.read_text().replace("Host lab9", f"Host {alias}"))
    return Case(host=alias)


def user_with_a_space_and_full_width_characters(isolated_lab):
    server, user = isolated_lab.add(), "zhang san（１）"  # noqa: RUF001
    for table in (server.root / "etc/passwd", server.root / "etc/shadow"):
        table.write_text(table.read_text().replace("\nme:", f"\n{user}:"))
    return Case(host=f"{user}@lab9")


def alias_with_a_remote_command(lab):
    lab.add()
    configure(lab, "RemoteCommand docker exec -it mine bash")
    says = ("does not run this host's RemoteCommand (docker exec -it mine bash)",)
    return Case(says=says, ssh_options=("-oRemoteCommand=none",))  # as scp gives it
