"""Lets one test server log in to another, for copies with -R."""

import os
import shutil

from tests.rig import logins, parts
from tests.rig.server import UIDS, make_key


def give_ssh(server):
    parts.isolation()  # or else ssh would read the real ~/.ssh
    for name in ("ssh", "ssh-keygen"):
        (server.folder / "bin" / name).symlink_to(shutil.which(name))


def put_in_ssh_folder(server, name, text):
    """Writes a file in the account's ~/.ssh, which is outside the folder that SFTP starts in."""
    (folder := server.folder / ".ssh").mkdir(exist_ok=True)
    (path := folder / name).write_text(text)
    path.chmod(0o600)
    os.chown(path, UIDS["me"], UIDS["me"])
    # ssh finds the home by /etc/passwd. Moving it there keeps .ssh out of the copied trees.
    passwd = server.root / "etc/passwd"
    passwd.write_text(passwd.read_text().replace("::/home/me:", "::/run/rig:"))
    return path


def give_key(server, name="id_ed25519", passphrase=""):
    """Gives the server a key of its own, and returns the path of the pair."""
    key = make_key(server.folder / f"own_{name}", passphrase=passphrase)
    put_in_ssh_folder(server, name, key.read_text())
    return key


def open_port(source, target, port=None):
    """Lets the source reach the target on its own loopback. Returns that listener.

    The port is by default the one by which the client knows the target.
    """
    listener = target.listener.twin(target.listener.port if port is None else port)
    target.twin_listeners.append(listener)
    logins.listen_in(source, listener)
    return listener


def join(source, target):
    """All that a direct copy needs. Returns the listener for the source's logins."""
    give_ssh(source)
    target.authorize(give_key(source))
    return open_port(source, target)
