"""Errors as data. `gputui.present.errors` has the sentence for each code."""

from enum import StrEnum
from typing import Self

# Every code declares one of these kinds.
_WATCHING = "watching"  # it can occur while a host is watched, and a retry may help
_NEEDS_USER = "needs-user"  # the same, but nothing helps until the user acts
_ACTION = "action"  # only a change to a host, or a copy, fails in this way


class ErrorCode(StrEnum):
    """Why something failed. The values are published and stored, so they must not change."""

    kind: str

    def __new__(cls, value: str, kind: str) -> Self:
        member = str.__new__(cls, value)
        member._value_, member.kind = value, kind
        return member

    @property
    def comes_from_watching(self) -> bool:
        """Whether a host's state, and so a recording, can hold this code."""
        return self.kind != _ACTION

    # What the user typed or configured
    BAD_HOST = "bad-host", _WATCHING
    BAD_PORT = "bad-port", _NEEDS_USER
    BAD_OPTION = "bad-option", _NEEDS_USER
    CONFIG_UNREADABLE = "config-unreadable", _NEEDS_USER
    CONFIG_INVALID = "config-invalid", _NEEDS_USER
    PATH_UNKNOWN = "path-unknown", _NEEDS_USER
    ALGORITHMS_UNSUPPORTED = "algorithms-unsupported", _NEEDS_USER
    PROXY_UNSUPPORTED = "proxy-unsupported", _NEEDS_USER
    SETTING_NEEDS_SSH = "setting-needs-ssh", _NEEDS_USER
    SSH_MISSING = "ssh-missing", _NEEDS_USER
    LOCAL_UNSUPPORTED = "local-unsupported", _NEEDS_USER
    WRONG_PYNVML = "wrong-pynvml", _NEEDS_USER
    NOT_IN_DEMO = "not-in-demo", _WATCHING
    BAD_DURATION = "bad-duration", _WATCHING
    BAD_THREADS = "bad-threads", _WATCHING
    BAD_MEMORY = "bad-memory", _WATCHING
    # Reaching a host
    UNKNOWN_HOST = "unknown-host", _WATCHING
    CONNECTION_REFUSED = "connection-refused", _WATCHING
    NO_ROUTE = "no-route", _WATCHING
    SSH_FAILED = "ssh-failed", _WATCHING
    PROXY_FAILED = "proxy-failed", _WATCHING
    CONNECT_TIMEOUT = "connect-timeout", _WATCHING
    CONNECTION_LOST = "connection-lost", _WATCHING
    NO_COMMON_ALGORITHM = "no-common-algorithm", _WATCHING
    NO_SHELL = "no-shell", _NEEDS_USER
    SHELL_SILENT = "shell-silent", _WATCHING
    SILENT = "silent", _WATCHING
    BAD_DATA = "bad-data", _WATCHING
    INTERNAL = "internal", _WATCHING
    # Logging in
    HOST_KEY_UNKNOWN = "host-key-unknown", _NEEDS_USER
    HOST_KEY_CHANGED = "host-key-changed", _NEEDS_USER
    HOST_KEY_REJECTED = "host-key-rejected", _NEEDS_USER
    REVOCATIONS_UNREADABLE = "revocations-unreadable", _NEEDS_USER
    KNOWN_HOSTS_UNWRITABLE = "known-hosts-unwritable", _NEEDS_USER
    LOGIN_REFUSED = "login-refused", _NEEDS_USER
    NO_KEY = "no-key", _NEEDS_USER
    ANSWER_REFUSED = "answer-refused", _NEEDS_USER
    LOGIN_CANCELLED = "login-cancelled", _NEEDS_USER
    NOBODY_TO_ASK = "nobody-to-ask", _NEEDS_USER
    ONLY_KERBEROS = "only-kerberos", _NEEDS_USER
    ONLY_CONTROL_MASTER = "only-control-master", _NEEDS_USER
    PROXY_REFUSED = "proxy-refused", _NEEDS_USER
    KEY_ENCRYPTED = "key-encrypted", _NEEDS_USER
    KEY_PUTTY = "key-putty", _NEEDS_USER
    KEY_UNREADABLE = "key-unreadable", _NEEDS_USER
    KEY_NOT_ALLOWED = "key-not-allowed", _NEEDS_USER
    # The driver
    NO_NVIDIA_SOFTWARE = "no-nvidia-software", _WATCHING
    NO_GPU = "no-gpu", _WATCHING
    DRIVER_NOT_LOADED = "driver-not-loaded", _WATCHING
    DRIVER_MISMATCH = "driver-mismatch", _WATCHING
    DRIVER_HUNG = "driver-hung", _WATCHING
    DRIVER_FAILED = "driver-failed", _WATCHING
    # Actions
    READ_ONLY = "read-only", _ACTION
    NEEDS_CONFIRMATION = "needs-confirmation", _ACTION
    STATE_CHANGED = "state-changed", _ACTION
    HOST_BUSY = "host-busy", _ACTION
    LOCK_FAILED = "lock-failed", _ACTION
    LOCK_LOST = "lock-lost", _ACTION
    STEP_FAILED = "step-failed", _ACTION
    STEP_TIMEOUT = "step-timeout", _ACTION
    SUDO_NEEDS_PASSWORD = "sudo-needs-password", _ACTION
    SUDO_WRONG_PASSWORD = "sudo-wrong-password", _ACTION
    SUDO_CANCELLED = "sudo-cancelled", _ACTION
    SUDO_REFUSED = "sudo-refused", _ACTION
    SUDO_SILENT = "sudo-silent", _ACTION
    FORCE_NEEDS_TERMINAL = "force-needs-terminal", _ACTION
    STATE_UNWRITABLE = "state-unwritable", _ACTION
    SYSTEM_UNKNOWN = "system-unknown", _ACTION
    NO_REMEDY = "no-remedy", _ACTION
    FINDING_NOT_CHECKED = "finding-not-checked", _ACTION
    NO_SUCH_GPU = "no-such-gpu", _ACTION
    GPU_NOT_MISSED = "gpu-not-missed", _ACTION
    GPU_GONE = "gpu-gone", _ACTION
    GPU_IN_USE = "gpu-in-use", _ACTION
    GPU_USE_UNKNOWN = "gpu-use-unknown", _ACTION
    MODE_UNCHANGED = "mode-unchanged", _ACTION
    DRIVER_NOT_RELEASED = "driver-not-released", _ACTION
    RESET_FAILED = "reset-failed", _ACTION
    GPU_HELD = "gpu-held", _ACTION
    PERSISTENCE_NOT_RESTORED = "persistence-not-restored", _ACTION
    DRIVER_IN_USE = "driver-in-use", _ACTION
    RESET_DID_NOT_CURE = "reset-did-not-cure", _ACTION
    KERNEL_LOG_UNREADABLE = "kernel-log-unreadable", _ACTION
    STILL_BUSY = "still-busy", _ACTION
    PERSISTENCE_UNSUPPORTED = "persistence-unsupported", _ACTION
    PERSISTENCE_UNCHANGED = "persistence-unchanged", _ACTION
    BOOT_SETUP_UNCHANGED = "boot-setup-unchanged", _ACTION
    NO_SUCH_JOB = "no-such-job", _ACTION
    JOB_NOT_VISIBLE = "job-not-visible", _ACTION
    JOB_OF_OTHER_USER = "job-of-other-user", _ACTION
    JOB_IS_MPS_SERVER = "job-is-mps-server", _ACTION
    JOB_ENDED = "job-ended", _ACTION
    PROCESS_LIVES_ON = "process-lives-on", _ACTION
    RUN_LIVES_ON = "run-lives-on", _ACTION
    DETACHED_LIVES_ON = "detached-lives-on", _ACTION
    IDLE_STOP_FAILED = "idle-stop-failed", _ACTION
    IDLE_STOP_UNSEEN = "idle-stop-unseen", _ACTION
    IDLE_STOP_UNCHANGED = "idle-stop-unchanged", _ACTION
    MPS_UNKNOWN = "mps-unknown", _ACTION
    MPS_OFF = "mps-off", _ACTION
    MPS_ONLY_SHARED = "mps-only-shared", _ACTION
    MPS_ONLY_PRIVATE = "mps-only-private", _ACTION
    MPS_RESTARTED = "mps-restarted", _ACTION
    MULTI_USER_DRIVER = "multi-user-driver", _ACTION
    MULTI_USER_GPU = "multi-user-gpu", _ACTION
    MULTI_USER_NOT_SHARED = "multi-user-not-shared", _ACTION
    MPS_PIPES_LOST = "mps-pipes-lost", _ACTION
    MPS_ALREADY_ON = "mps-already-on", _ACTION
    MPS_NOT_OURS = "mps-not-ours", _ACTION
    MPS_SILENT = "mps-silent", _ACTION
    MPS_LIMITS_UNCHANGED = "mps-limits-unchanged", _ACTION
    MPS_SERVER_UNKNOWN = "mps-server-unknown", _ACTION
    MPS_NOT_DETACHED = "mps-not-detached", _ACTION
    MPS_NOT_INSTALLED = "mps-not-installed", _ACTION
    MPS_FOLDER_UNSAFE = "mps-folder-unsafe", _ACTION
    MPS_IN_USE = "mps-in-use", _ACTION
    MPS_CLIENTS_UNKNOWN = "mps-clients-unknown", _ACTION
    MPS_DID_NOT_START = "mps-did-not-start", _ACTION
    MPS_DID_NOT_STOP = "mps-did-not-stop", _ACTION
    BAD_COMMAND = "bad-command", _ACTION
    NO_SUCH_FOLDER = "no-such-folder", _ACTION
    NO_SUCH_PROGRAM = "no-such-program", _ACTION
    PROGRAM_NOT_EXECUTABLE = "program-not-executable", _ACTION
    NO_SUCH_PROCESS = "no-such-process", _ACTION
    LOGIN_SHELL_SILENT = "login-shell-silent", _ACTION
    NO_FREE_GPU = "no-free-gpu", _ACTION
    GPU_BLOCKED = "gpu-blocked", _ACTION
    GPU_TAKEN = "gpu-taken", _ACTION
    GPUS_APART = "gpus-apart", _ACTION
    MPS_LACKS_GPU = "mps-lacks-gpu", _ACTION
    TOO_MANY_LOGS = "too-many-logs", _ACTION
    LAUNCH_NOT_STARTED = "launch-not-started", _ACTION
    OLD_JOB_LIVES_ON = "old-job-lives-on", _ACTION
    LAUNCH_FAILED = "launch-failed", _ACTION
    LAUNCH_LACKED_PROGRAM = "launch-lacked-program", _ACTION
    NO_REMOTE_FILES = "no-remote-files", _ACTION
    HOST_KEY_UNREADABLE = "host-key-unreadable", _ACTION
    KEY_UNWRITABLE = "key-unwritable", _ACTION
    KEY_NOT_TAKEN = "key-not-taken", _ACTION
    KEY_NOT_ENOUGH = "key-not-enough", _ACTION
    NO_PLACE_FOR_A_KEY = "no-place-for-a-key", _ACTION


class GputuiError(Exception):
    """A failure: its code, and the details that the sentence for that code needs."""

    def __init__(self, cause: ErrorCode, **details: object) -> None:
        super().__init__(cause, details)
        self.code = cause
        self.details = details
        self.retry_after_s: float | None = None  # if a login may be tried again, but no sooner

    @property
    def needs_user(self) -> bool:
        """Whether it is a refusal or a wrong setting. Quick retries could get the user banned."""
        return self.code.kind == _NEEDS_USER

    @property
    def is_final(self) -> bool:
        """Whether the login must not be tried again until the user asks for that."""
        return self.needs_user and self.retry_after_s is None
