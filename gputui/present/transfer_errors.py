"""The sentence for each reason why a file or a transfer fails."""

from gputui.i18n.text import N_
from gputui.transfer.types.failure import FailureReason

SENTENCES = {
    FailureReason.MISSING: N_("{path}: no such file or folder. Check the path."),
    FailureReason.UNREADABLE: N_("{path}: permission denied. Ask its owner for access."),
    FailureReason.READ_FAILED: N_("{path} could not be read ({detail}). Check it there."),
    FailureReason.IS_FOLDER: N_("{path} is a folder. Add -r to copy it."),
    FailureReason.SPECIAL_FILE: N_("{path} is not a regular file, and was skipped."),
    FailureReason.LINK_LOOP: N_("{path} links back to a folder above it, and was skipped."),
    FailureReason.INTO_ITSELF: N_("{path} cannot be copied into itself. Choose another target."),
    FailureReason.LINK_LEADS_OUT: N_(
        "{path} links to {detail}, outside the copied folder, and was skipped. Add -L "
        "to follow every link, or --links to keep every link."
    ),
    FailureReason.LINK_OVER_FOLDER: N_(
        "{path} is a folder, but the source has a link there. "
        "Remove the folder, or add -L to copy into it."
    ),
    FailureReason.LINK_WOULD_BREAK: N_(
        "{path} was kept: in the source it is a link to {detail}, which has not been "
        "copied. Copy that too, or add -L."
    ),
    FailureReason.HARD_LINKED: N_(
        "{path} is a hard link to another file of this copy, and now has that file's contents. "
        "Remove it and copy again."
    ),
    FailureReason.SAME_FILE: N_("{path} and its target are the same file. Choose another target."),
    FailureReason.AMBIGUOUS_TARGET: N_(
        "{path} has files with the same names as the source, but may not be a copy of "
        "it. To update it, write `{refresh}`. To copy into it, write `{nest}`."
    ),
    FailureReason.TOO_DEEP: N_("{path} is over {detail} folders deep. Copy it on its own."),
    FailureReason.TOO_MANY_ENTRIES: N_("{path} has over {detail} entries. Pack it with tar first."),
    FailureReason.BAD_NAME: N_("{path} has an invalid file name, and was skipped."),
    FailureReason.NAME_CLASH: N_(
        "{path} would overwrite another file of this copy. Copy it elsewhere."
    ),
    FailureReason.CHANGED: N_("{path} changed while it was being copied. Copy it again."),
    FailureReason.GROWING: N_(
        "{path} is still being written. Its contents so far are in {detail}."
    ),
    FailureReason.DIFFERS: N_(
        "{path}: the copy's size or SHA-256 differs from the source, even after a "
        "second try. Check both disks."
    ),
    FailureReason.TARGET_MISSING: N_("{path}: no such folder. Create it first."),
    FailureReason.TARGET_IN_THE_WAY: N_(
        "{path} exists and is another kind of file. Choose another target."
    ),
    FailureReason.UNWRITABLE: N_("Cannot write {path} ({detail}). Choose another target."),
    FailureReason.IN_USE: N_(
        "{path} is open for writing in a running program, and was skipped. Copy again "
        "when that program has ended, or skip the file with --exclude."
    ),
    FailureReason.HALF_WRITTEN: N_(
        "{path} could be only partly overwritten. The complete new file is at {detail}. "
        "Check the disk and your quota, and copy again."
    ),
    FailureReason.NOT_CREATED: N_(
        "Cannot create a file in {path}, and the server does not say why. "
        "The likely cause is your quota of files or of space. Check it and copy again."
    ),
    FailureReason.NOT_WRITTEN: N_(
        "Cannot write {path}, and the server does not say why. "
        "The likely cause is your quota or a full disk. Free some space and copy again."
    ),
    FailureReason.NOT_DELETED: N_("Cannot delete {path} ({detail})."),
    FailureReason.KEPT_CHANGED: N_("{path} has changed since it was counted, and was not deleted."),
    FailureReason.KEPT_IN_USE: N_(
        "{path} is open for writing in a running program, and was not deleted."
    ),
    FailureReason.MOUNT_POINT: N_("{path} is a mount point, so nothing in it is deleted."),
    FailureReason.TOO_DEEP_TO_DELETE: N_(
        "{path} is over {detail} folders deep, so it is not deleted. Delete it on its own."
    ),
    FailureReason.TOO_MUCH_TO_DELETE: N_(
        "Over {detail} files and folders would be deleted, so none was. Delete them in parts."
    ),
    FailureReason.COPY_INCOMPLETE: N_(
        "Nothing was deleted, because the source was not listed and copied completely."
    ),
    FailureReason.EMPTY_SOURCE: N_(
        "{path} is empty, so nothing was deleted. Check that its disk is mounted. If it is "
        "meant to be empty, delete its copy yourself."
    ),
    FailureReason.NOT_MOUNTED: N_(
        "{path} is a mount point whose disk was not mounted, so nothing was deleted. Mount the "
        "disk, or leave that folder out with --exclude."
    ),
    FailureReason.SOURCE_IN_TARGET: N_(
        "{path} is inside the target, so nothing was deleted. Choose another target."
    ),
    FailureReason.MIRROR_OVER_HOME: N_(
        "{path} is your home and would lose {detail}, so nothing was deleted. Name a folder "
        "inside it as the target, or use --exclude."
    ),
    FailureReason.NOBODY_TO_ASK: N_(
        "Nothing was deleted, because there is no terminal to ask on. Add --yes to delete "
        "without a question."
    ),
    FailureReason.DECLINED: N_("Nothing was deleted, so the target is not an exact mirror."),
    FailureReason.UNRELATED_TARGET: N_(
        "{path} has the name of the source but none of its files. To replace what it holds, "
        "write `{refresh}`. To mirror into a folder inside it, write `{nest}`."
    ),
    FailureReason.BAD_GIT_FILE: N_(
        "{path} is damaged or out of date, so it is unknown which files git tracks. Check "
        "`git status` there, or copy without --gitignore."
    ),
    FailureReason.GIT_FILE_TOO_LARGE: N_(
        "{path} is over {detail}, which is too large for --gitignore. Use --exclude instead."
    ),
    FailureReason.IGNORE_FILE_NOT_TEXT: N_(
        "{path} is not text that git can read. Save it as UTF-8, with LF or CRLF line ends, "
        "and copy again."
    ),
    FailureReason.IMPOSSIBLE_NAME: N_(
        "'{path}' cannot be a name there. A name has no slash and at most 255 bytes, "
        "and Windows forbids more characters."
    ),
    FailureReason.NAME_TAKEN: N_("{path} exists already. Choose another name."),
    FailureReason.NOT_MADE: N_("Cannot make {path} ({detail})."),
    FailureReason.NOT_RENAMED: N_("Cannot rename {path} ({detail})."),
    FailureReason.HOME_FOLDER: N_(
        "{path} is a home folder or holds one, so gputui neither deletes nor renames it."
    ),
    FailureReason.NO_PREVIEW: N_("{path} is not a regular file, so it is not opened."),
    FailureReason.NO_INODES: N_(
        "The disk of {path} has run out of inodes. Remove some files and copy again."
    ),
    FailureReason.HANDLE_LOST: N_(
        "The connection was lost again and again while {path} was being written, and this "
        "server cannot continue a file. Check the network and copy again."
    ),
    FailureReason.ATTRIBUTES_REFUSED: N_(
        "{path} was copied, but its time or mode could not be set. Other files may have "
        "the same problem."
    ),
    FailureReason.DISK_FULL: N_(
        "Not enough free space for {path} ({detail}). Free some space and copy again."
    ),
    FailureReason.NO_SPACE: N_(
        "Not enough free space in {path}: the copy needs at least {needed}, and {free} "
        "are free. Free some space and copy again."
    ),
    FailureReason.ALREADY_RUNNING: N_("The same copy is already running. Wait for it, or stop it."),
    FailureReason.NO_SFTP: N_(
        "The server refused SFTP, and gputui could not bring its own, which needs a shell and "
        "Python 3.6+ there. The server said: {detail}"
    ),
    FailureReason.SFTP_SILENT: N_(
        "SFTP did not start on the server. Check that the home directory is accessible and that "
        "~/.bashrc does not start fish, or ask the administrator to check sshd's Subsystem line."
    ),
    FailureReason.STUCK: N_(
        "The server is connected but does not answer about these files. A disk or its user "
        "directory service may be stuck: try `ls -l` there, and tell its administrator."
    ),
    FailureReason.NOISY_SHELL: N_(
        "A login script on the server prints text ({detail}), which breaks SFTP. "
        "Make ~/.bashrc silent in shells that are not interactive."
    ),
    FailureReason.PROTOCOL: N_(
        "The server broke the SFTP protocol ({detail}). Please report this."
    ),
    FailureReason.CONNECTION_LOST: N_("The connection was lost. Check the network and copy again."),
    FailureReason.UNREACHABLE: N_(
        "The server cannot be reached. Check the network and copy again."
    ),
    FailureReason.LOGIN_REFUSED: N_("The login was refused. Check that `ssh` can log in."),
    FailureReason.DIRECT_NO_HELPER: N_(
        "A direct copy needs a shell, Python 3.6 or newer and unrestricted SFTP on {path}. "
        "Install python3 there, or copy through this machine (without -R)."
    ),
    FailureReason.DIRECT_NO_SSH: N_(
        "{host} cannot run ssh to reach {path} ({detail}). Install OpenSSH's client "
        "there, or copy through this machine (without -R)."
    ),
    FailureReason.DIRECT_UNREACHABLE: N_(
        "{host} cannot reach {path} ({detail}). If it has another address for it, add a "
        "Host entry of that name to ~/.ssh/config on {host}. Otherwise copy through this "
        "machine (without -R)."
    ),
    FailureReason.DIRECT_OTHER_HOST: N_(
        "From {host}, {detail} does not lead to {path}: the host key or the machine is "
        "another, so nothing was sent. Add a Host entry with the right address to ~/.ssh/config "
        "on {host}, or copy through this machine (without -R)."
    ),
    FailureReason.DIRECT_REFUSED: N_(
        "{path} refused {host}'s key. Add -A to log in with your agent, or add this line "
        "to ~/.ssh/authorized_keys on {path}: {detail}"
    ),
    FailureReason.DIRECT_NO_KEY: N_(
        "{host} has no key that it can use for {path} without a passphrase. Add -A to log "
        "in with your agent. Or run ssh-keygen on {host}, and add the new public key to "
        "~/.ssh/authorized_keys on {path}."
    ),
    FailureReason.DIRECT_NO_AGENT: N_(
        "{path} refused {host}'s login, and -A could not help: this machine has no ssh agent "
        "with a key. Add your key with ssh-add."
    ),
    FailureReason.DIRECT_AGENT_REFUSED: N_(
        "{path} refused {host}'s login, even with your agent ({detail}). Check that "
        "`ssh-add -l` lists a key for {path}, and that {host} allows agent forwarding."
    ),
    FailureReason.DIRECT_NEEDS_PASSWORD: N_(
        "{path} asks {host} for a password or a code, and those are never given to a server. "
        "Copy through this machine (without -R)."
    ),
    FailureReason.DIRECT_NO_SESSION: N_(
        "{host} allows too few SSH sessions for a direct copy. Ask its administrator to raise "
        "MaxSessions, or copy through this machine (without -R)."
    ),
    FailureReason.DIRECT_FAILED: N_(
        "{host} could not start a direct copy to {path} ({detail}). Check that ssh to "
        "{path} works there, or copy through this machine (without -R)."
    ),
}
