"""The real git, as the judge of what is ignored."""

import os
import subprocess

from tests.rig import parts


def git(folder, *arguments, home=None):
    """Returns the output. `home` holds the user's configuration, if it is not this process's."""
    settings = ("user.name=Test", "user.email=test@example.invalid", "protocol.file.allow=always")
    options = [word for setting in settings for word in ("-c", setting)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    environment |= {"HOME": str(home), "XDG_CONFIG_HOME": ""} if home else {}
    # git refuses a repository that belongs to another account.
    environment |= {"SUDO_UID": str(folder.stat().st_uid)}
    command = [parts.git(), *options, *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    return os.fsdecode(result.stdout)


def listed_by_git(folder, home=None):
    """The files that are tracked or not ignored, also in the repositories inside this one."""
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    found = set()
    for name in git(folder, *arguments, home=home).split("\0")[:-1]:
        path = folder / name
        if path.is_symlink() or path.is_file():
            found.add(name)
        elif (path / ".git").exists():
            found |= {f"{name.rstrip('/')}/{inner}" for inner in listed_by_git(path, home)}
    return found


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {str(path.relative_to(folder)) for path in paths}
