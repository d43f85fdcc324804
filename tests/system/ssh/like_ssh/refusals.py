"""Servers that turn the user away, and what they say."""

from tests.rig.logins import add_with_pam, configure, put_behind, set_pam
from tests.rig.server import make_key
from tests.system.ssh.like_ssh.clients import Case

_DENY_THE_ACCOUNT = (
    "account optional pam_echo.so file=/run/rig/why",
    "account required pam_deny.so",
)


def _denying(lab, why, name="lab9"):
    server = add_with_pam(lab, [], name, key=True, sshd=["Banner /run/rig/banner"])
    (server.folder / "banner").write_text("For authorised use only.\n" * 100)
    (server.folder / "why").write_bytes(why)
    set_pam(server, *_DENY_THE_ACCOUNT)
    return server


def pam_takes_the_key_and_denies_the_account(lab):
    _denying(lab, b"You have no job on this node\n")
    says = ("Login as me was refused. The server said: You have no job on this node",)
    return Case(gets_in=False, says=says)


def pam_denies_the_account_with_no_word(lab):
    set_pam(add_with_pam(lab, [], key=True), "account required pam_deny.so")
    return Case(gets_in=False, says=("hung up during the login as me",))


def jump_host_denies_the_account_in_gbk(lab):
    put_behind(_denying(lab, "账号已过期\n请联系管理员\n".encode("gbk"), "gate"), lab.add())
    configure(lab, "Host lab9\nProxyJump gate")
    return Case(gets_in=False, says=("At the jump host gate", "账号已过期 请联系管理员"))


def pam_denies_in_a_round_with_no_question(lab):
    server = add_with_pam(lab, [])
    (server.folder / "why").write_text("账号已锁定\n")
    set_pam(server, "auth optional pam_echo.so file=/run/rig/why", "auth required pam_deny.so")
    return Case(gets_in=False, says=("The server said: 账号已锁定",))


def banner_with_the_reason_and_escapes(isolated_lab):
    server = isolated_lab.add(key=False, sshd=["Banner /run/rig/banner"])
    banner = "*****\n\x1b[31mYour account is locked\x1b[0m\n\x1b]0;{title}\x07[b]\n*****\n"
    (server.folder / "banner").write_text(banner)
    configure(isolated_lab, f"IdentityFile {make_key(isolated_lab.folder / 'wrong')}")
    return Case(gets_in=False, says=("said: Your account is locked \\x1b]0;{title}\\x07[b]",))


def too_many_keys(lab):
    lab.add(key=False, sshd=["MaxAuthTries 1"])
    configure(lab, f"IdentityFile {make_key(lab.folder / 'wrong')}")
    return Case(gets_in=False, says=("The server said: Too many authentication failures",))


def nologin_in_gbk(isolated_lab):
    (isolated_lab.add().root / "etc/nologin").write_bytes("维护中\n明天恢复\n".encode("gbk"))
    return Case(gets_in=False, says=("维护中 明天恢复",))


def expired_password(lab):
    server = add_with_pam(lab, [], key=True)
    (shadow := server.root / "etc/shadow").write_text(shadow.read_text().replace(":19000:", ":0:"))
    set_pam(server, "account required pam_unix.so")
    return Case(gets_in=False, says=("Your password has expired",))
