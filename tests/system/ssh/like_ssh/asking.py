"""Where and how a login asks for its password."""

from tests.rig.logins import add_with_pam, add_with_password, configure, set_pam
from tests.system.ssh.like_ssh.clients import Case


def password_with_all_streams_redirected(lab):
    add_with_password(lab)
    return Case(asks_by="tty")


def sshpass_in_chinese(lab):
    add_with_pam(lab, ["password"])
    return Case(asks_by="sshpass", environment={"LANGUAGE": "zh", "LC_ALL": "C.UTF-8"})


def askpass_with_a_display_and_no_terminal(lab):
    add_with_password(lab)
    return Case(environment={"SSH_ASKPASS_REQUIRE": "", "DISPLAY": "none"})


def askpass_that_is_forbidden(lab):
    add_with_password(lab)
    environment = {"SSH_ASKPASS_REQUIRE": "never", "DISPLAY": "none"}
    return Case(gets_in=False, says=("needs a password",), environment=environment)


def askpass_with_a_wrong_password(lab):
    add_with_password(lab)
    configure(lab, "NumberOfPasswordPrompts 2")
    return Case(gets_in=False, says=("was refused",), environment={"ANSWER": "wrong"})


def pam_and_a_banner_in_gbk(lab):
    server = add_with_pam(lab, [], sshd=["Banner /run/rig/banner"])
    (server.folder / "banner").write_bytes("欢迎使用实验室集群\n".encode("gbk"))
    (server.folder / "notice").write_bytes("请输入统一身份认证密码\n".encode("gbk"))
    set_pam(server, "auth optional pam_echo.so file=/run/rig/notice", "auth required pam_unix.so")
    return Case(says=("欢迎使用实验室集群", "请输入统一身份认证密码"))
