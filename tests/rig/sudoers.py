"""Real sudo and PAM on a test server, and an nvidia-smi for root to change the cards with."""

import os

from tests.rig import parts

PASSWORD = "correct horse $taple"
PASSWORD_HASH = (
    "$6$rig$ZpE6xF5v7pLhXtcdUcy0T1SclJOR5NQw4eQ04xJ3dyZ9OPIz/VWUht1gsM0zBHlDVyJRwXuo.x8oOVwC7CiIK."
)
RULES = {
    "passwordless": "me ALL=(ALL) NOPASSWD: ALL",
    "password": "me ALL=(ALL) ALL",
    "no rights": "",
}


def install(server, rules):
    parts.isolation()
    server.share("sudo", parts.sudo())
    (server.folder / "bin/sudo").symlink_to("/usr/bin/sudo")
    defaults = 'secure_path="/usr/sbin:/usr/bin:/sbin:/bin", !fqdn, logfile=/run/rig/sudo.log'
    (server.folder / "etc/sudoers").write_text(f"Defaults {defaults}\n{RULES.get(rules, rules)}\n")
    (server.folder / "etc/hosts").write_text(f"127.0.0.1 localhost {os.uname().nodename}\n")
    (server.folder / "etc/pam.d").mkdir()
    pam = "auth required pam_unix.so nodelay\naccount required pam_unix.so\n"
    (server.folder / "etc/pam.d/sudo").write_text(pam + "session required pam_permit.so\n")
    server.install("nvidia-smi", (parts.HERE / "smi_standin.sh").read_text())
    server.offer_to_root("nvidia-smi")
