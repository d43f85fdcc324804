"""A transfer's failures, notices and progress, as sentences that are safe to print."""

import re

from gputui.i18n import units
from gputui.i18n.text import N_, _, ngettext, printable
from gputui.model.errors import GputuiError
from gputui.present import errors
from gputui.present.transfer_errors import SENTENCES
from gputui.ssh.server_text import in_one_line
from gputui.transfer.types.failure import Failure, FailureReason
from gputui.transfer.types.notice import Notice, NoticeKind
from gputui.transfer.types.progress import Progress, Summary
from gputui.transfer.types.removal import RemovalPlan, RemovalResult
from gputui.transfer.types.request import Location
from gputui.transfer.types.route import OneConnectionReason

NOTICES = {
    NoticeKind.RESUMING: N_("Continuing an earlier run of this copy."),
    NoticeKind.NO_JOURNAL: N_(
        "This copy cannot be resumed: its journal {path} is unusable ({detail})."
    ),
    NoticeKind.WILL_NEST: N_(
        "The target is an earlier copy or has the same name as the source, so this copy "
        "creates {path} inside it. To update the target instead, add --skip-existing."
    ),
    NoticeKind.REFRESHING: N_(
        "{path} is an earlier copy or has the same name as the source, so it is updated in place."
    ),
    NoticeKind.RENAMED: N_("{path} is renamed to {detail}: the target does not allow its name."),
    NoticeKind.ATTRIBUTES_REFUSED: SENTENCES[FailureReason.ATTRIBUTES_REFUSED],
    NoticeKind.WAITING: N_(
        "{path} is being written; waiting up to {detail} s for it to be closed."
    ),
    NoticeKind.PARTIAL_LEFT_OUT: N_("{path} is part of an unfinished copy, and was skipped."),
    NoticeKind.WHOLE_COPY_KEPT: N_(
        "{path} may have been only partly overwritten. Its new contents are kept in {detail}."
    ),
    NoticeKind.ONE_WRITER: N_(
        "This server accepts each file only in one piece, over one connection."
    ),
    NoticeKind.RECONNECTING: N_("The connection was lost; reconnecting."),
    NoticeKind.CONNECTION_FAILED: N_(
        "An extra connection failed ({detail}); the copy continues on the other connections."
    ),
    NoticeKind.SLOW_RELAY: N_(
        "All data passes through this machine. With -R the servers send it directly, which may "
        "be much faster: press Ctrl+C and add -R, and the copy continues from here."
    ),
    NoticeKind.WOULD_COPY: N_("{path} -> {detail}"),
    NoticeKind.WOULD_DELETE: N_("delete {path}"),
    NoticeKind.EXTRAS_BEHIND_LINK: N_(
        "{path} is reached through a link, so nothing in it is deleted."
    ),
    NoticeKind.IGNORE_FILE_REPLACED: N_(
        "{detail} stays, because an earlier .gitignore ignored it. Those patterns are saved in "
        "{path}. Delete that file if they should no longer count."
    ),
    NoticeKind.IGNORED_SOURCE: N_("{path} is ignored by git, and was skipped."),
    NoticeKind.CONNECTION_ADDED: N_("Opening connection {detail}."),
    NoticeKind.ONE_CONNECTION: N_("Using only one connection, because {detail}."),
    NoticeKind.COMPRESSED: N_("Compression saved {detail} of the data."),
    NoticeKind.SFTP_ONLY: N_(
        "Using only SFTP, because the helper cannot run on the server ({detail})."
    ),
}
_EMPTIED_SHOWN = 5
_ONE_CONNECTION_REASONS = {
    OneConnectionReason.NEEDS_USER: N_("another login may need you, as for a code or a touch"),
    OneConnectionReason.PROXY_NEEDS_USER: N_(
        "the ProxyCommand showed a link or was slow to connect, so it may need you each time"
    ),
    OneConnectionReason.NO_ALGORITHM: N_(
        "the server and your ssh config allow only algorithms that extra connections lack, such as "
        "ChaCha20"
    ),
}


def _on(host: str | None, sentence: str) -> str:
    return printable(sentence if host is None else f"{host}: {sentence}")


def shown_path(path: str) -> str:
    """Without the prefix that lets a path on Windows be long."""
    return path.replace("\\\\?\\UNC\\", "\\\\", 1).removeprefix("\\\\?\\")


def _spellings(source: str, target: str) -> dict[str, str]:
    """The operands that refresh the target itself, and those that make a folder inside it."""
    source, target = source.rstrip("/\\"), target.rstrip("/\\")
    name = re.split(r"[/\\:]", source)[-1]

    def operands(*paths: str) -> str:
        return " ".join(f'"{path}"' if " " in path else path for path in paths)

    contents = f"{source}/."
    return {"refresh": operands(contents, target), "nest": operands(contents, f"{target}/{name}")}


def describe(failure: Failure | GputuiError) -> str:
    if isinstance(failure, GputuiError):
        return errors.describe(failure)
    if isinstance(failure.cause, GputuiError):
        return _on(failure.host, errors.describe(failure.cause))
    values = {"path": shown_path(failure.path), "detail": shown_path(failure.detail)}
    if failure.reason.is_about_direct_login:  # these name both hosts themselves
        return printable(_(SENTENCES[failure.reason]).format(host=failure.host, **values))
    if failure.reason is FailureReason.NO_SFTP:
        values["detail"] = in_one_line(failure.detail.encode(errors="surrogateescape"))
    if failure.reason is FailureReason.NO_SPACE:
        values |= {
            "needed": units.size(failure.needed_bytes),
            "free": units.size(failure.free_bytes),
        }
    if failure.reason in (FailureReason.AMBIGUOUS_TARGET, FailureReason.UNRELATED_TARGET):
        values |= _spellings(values["detail"], str(Location(failure.host, values["path"])))
    return _on(failure.host, _(SENTENCES[failure.reason]).format(**values))


def notice(notice: Notice) -> str:
    detail = shown_path(notice.detail)
    if notice.kind is NoticeKind.ONE_CONNECTION:
        detail = _(_ONE_CONNECTION_REASONS[OneConnectionReason(detail)])
    sentence = _(NOTICES[notice.kind]).format(path=shown_path(notice.path), detail=detail)
    return _on(notice.host, sentence)


def is_detail(notice: Notice) -> bool:
    """Whether the notice is shown only with -v."""
    return notice.kind in (
        NoticeKind.CONNECTION_ADDED,
        NoticeKind.ONE_CONNECTION,
        NoticeKind.COMPRESSED,
        NoticeKind.SFTP_ONLY,
        NoticeKind.ONE_WRITER,
    )


def _files(count: int) -> str:
    return ngettext("{count:,} file", "{count:,} files", count).format(count=count)


def amount(of: RemovalPlan | RemovalResult) -> str:
    """What is or was to be deleted, as in "3 files and 1 folder (2 MB)"."""
    files, size = _files(of.files), units.size(of.bytes)
    if not of.folders:
        return _("{files} ({size})").format(files=files, size=size)
    folders = ngettext("{count:,} folder", "{count:,} folders", of.folders).format(count=of.folders)
    return _("{files} and {folders} ({size})").format(files=files, folders=folders, size=size)


def emptied(plan: RemovalPlan) -> list[str]:
    """Warnings of the folders that a mirror would empty."""
    warning = _("This empties {path}, because its source is empty. Check that no disk is missing.")
    places = (Location(plan.host, shown_path(path)) for path in plan.emptied[:_EMPTIED_SHOWN])
    lines = [warning.format(path=printable(str(place))) for place in places]
    if (rest := len(plan.emptied) - len(lines)) > 0:
        more = ngettext(
            "It empties {count:,} more folder.", "It empties {count:,} more folders.", rest
        )
        lines.append(more.format(count=rest))
    return lines


def _connections(count: int) -> str:
    return ngettext("{count} connection", "{count} connections", count).format(count=count)


def progress_parts(progress: Progress) -> list[str]:
    """The parts of a progress line, the most wanted first: a narrow line drops the last."""
    total = units.size(progress.total_bytes) + ("+" if progress.listing else "")
    return [
        _("reconnecting") if progress.reconnecting else units.rate(progress.bytes_per_s),
        _("{time} left").format(time=units.duration(progress.left_s)),
        f"{units.size(progress.done_bytes)} / {total}",
        *([_reused(progress.reused_bytes)] if progress.reused_bytes else []),
        f"{progress.done_files:,} / {_files(progress.total_files)}",
        _connections(progress.connections),
    ]


def _reused(size: int) -> str:
    return _("{size} reused").format(size=units.size(size))


def summary_line(summary: Summary) -> str:
    line = _("{files}, {size} in {seconds:.1f} s ({rate}, {connections})").format(
        files=_files(summary.files),
        size=units.size(summary.bytes),
        seconds=summary.seconds,
        rate=units.rate(summary.bytes / summary.seconds if summary.seconds else None),
        connections=_connections(summary.connections),
    )
    if summary.reused_bytes:
        line = _("{summary}; {size} reused").format(
            summary=line, size=units.size(summary.reused_bytes)
        )
    if summary.deleted:
        line = _("{summary}; deleted {amount}").format(summary=line, amount=amount(summary.deleted))
    if not summary.skipped_files:
        return line
    return _("{summary}; {files} already there").format(
        summary=line, files=_files(summary.skipped_files)
    )
