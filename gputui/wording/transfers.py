from gputui.model.problem import Problem
from gputui.text import N_, _, ngettext, printable
from gputui.wording import problems, units
from transfer.failure import Failure, Reason
from transfer.progress import Progress, Summary

SENTENCES = {
    Reason.MISSING: N_("{path}: no such file or folder on the server. Check the path."),
    Reason.UNREADABLE: N_("{path}: permission denied on the server. Ask its owner for access."),
    Reason.SERVER_ERROR: N_("{path}: the server could not read it ({detail}). Check it there."),
    Reason.IS_FOLDER: N_("{path} is a folder. Add -r to copy it."),
    Reason.SPECIAL_FILE: N_("{path} is not a regular file, and was left out."),
    Reason.LINK_LOOP: N_("{path} links back to a folder above it, and was left out."),
    Reason.TOO_DEEP: N_("{path} is over {detail} folders deep. Copy it on its own."),
    Reason.TOO_MANY_ENTRIES: N_("{path} has over {detail} entries. Pack it with tar first."),
    Reason.BAD_NAME: N_("{path} has a name that cannot be used here. Copy it to another name."),
    Reason.NAME_CLASH: N_("{path} would overwrite another file of this copy. Copy it elsewhere."),
    Reason.CHANGED: N_("{path} changed while it was being copied. Copy it again."),
    Reason.GROWING: N_("{path} is still being written. What it holds so far is in {detail}."),
    Reason.TARGET_MISSING: N_("{path}: no such folder on this machine. Create it first."),
    Reason.TARGET_IN_THE_WAY: N_(
        "{path} exists here and is another kind of file. Choose another target."
    ),
    Reason.UNWRITABLE: N_("Cannot write {path} ({detail}). Choose another target."),
    Reason.DISK_FULL: N_("No room for {path} ({detail}). Free some space and copy again."),
    Reason.NO_SFTP: N_("The server refused SFTP ({detail}). Ask its administrator to enable it."),
    Reason.SFTP_SILENT: N_(
        "SFTP did not start on the server. Check that ~/.bashrc starts no other shell, "
        "or ask the administrator to check sshd's Subsystem line."
    ),
    Reason.NOISY_SHELL: N_(
        "A login script on the server prints text ({detail}), which breaks SFTP. "
        "Make ~/.bashrc silent in shells that are not interactive."
    ),
    Reason.PROTOCOL: N_("The server broke the SFTP protocol ({detail}). Please report this."),
    Reason.CONNECTION_LOST: N_("The connection was lost. Check the network and copy again."),
}


def describe(failure: Failure | Problem) -> str:
    if isinstance(failure, Problem):
        return problems.describe(failure)
    return printable(_(SENTENCES[failure.reason]).format(path=failure.path, detail=failure.detail))


def _files(count: int) -> str:
    return ngettext("{count:,} file", "{count:,} files", count).format(count=count)


def _connections(count: int) -> str:
    return ngettext("{count} connection", "{count} connections", count).format(count=count)


def progress_parts(progress: Progress) -> list[str]:
    """Most wanted first, so that a narrow line can drop the last."""
    total = units.size(progress.total_bytes) + ("+" if progress.listing else "")
    return [
        units.rate(progress.bytes_per_s),
        _("{time} left").format(time=units.duration(progress.left_s)),
        f"{units.size(progress.done_bytes)} / {total}",
        f"{progress.done_files:,} / {_files(progress.total_files)}",
        _connections(progress.connections),
    ]


def summary_line(summary: Summary) -> str:
    return _("{files}, {size} in {seconds:.1f} s ({rate}, {connections})").format(
        files=_files(summary.files),
        size=units.size(summary.bytes),
        seconds=summary.seconds,
        rate=units.rate(summary.bytes / summary.seconds if summary.seconds else None),
        connections=_connections(summary.connections),
    )


def worker_note(error: str) -> str:
    return _("An extra connection failed ({error}); the others did its work.").format(
        error=printable(error)
    )
