"""One line for each GputuiError: the cause, then the next step."""

from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError
from gputui.present import login_errors

SENTENCES = {
    **login_errors.SENTENCES,
    ErrorCode.LOCAL_UNSUPPORTED: N_("'local' works only on Linux. Name a server instead."),
    ErrorCode.WRONG_PYNVML: N_(
        "{path} on this machine is not the one from NVIDIA's package nvidia-ml-py 13. Uninstall "
        "pynvml and nvidia-ml-py3, and run `pip install --force-reinstall nvidia-ml-py`."
    ),
    ErrorCode.NOT_IN_DEMO: N_("The demo has no host '{host}'. Choose from: {hosts}."),
    ErrorCode.BAD_DURATION: N_(
        "'{text}' is not a time. Write 90s, 30m, 2h or 1d (30d at most), or off."
    ),
    ErrorCode.BAD_THREADS: N_(
        "'{text}' is not a percentage of threads. Use a whole number from 1 to 100."
    ),
    ErrorCode.BAD_MEMORY: N_(
        "'{text}' is not a limit that MPS can read back. Use whole gigabytes as in 8G, "
        "1M to 1023M, or none."
    ),
    ErrorCode.SILENT: N_(
        "The host has sent nothing for {seconds} s. Check whether it is overloaded."
    ),
    ErrorCode.BAD_DATA: N_(
        "The host sent data that gputui cannot use ({detail}). Please report this."
    ),
    ErrorCode.INTERNAL: N_("gputui had an internal error ({detail}). Please report this."),
    ErrorCode.NO_NVIDIA_SOFTWARE: N_(
        "No GPU can be read: neither libnvidia-ml nor a working nvidia-smi was found ({detail}). "
        "Install the NVIDIA driver, or choose another host."
    ),
    ErrorCode.NO_GPU: N_(
        "The NVIDIA driver sees no GPU. Check `lspci | grep -i nvidia` on the host."
    ),
    ErrorCode.DRIVER_NOT_LOADED: N_(
        "The NVIDIA driver is not loaded. Check `sudo modprobe nvidia` and `dmesg` on the host."
    ),
    ErrorCode.DRIVER_MISMATCH: N_(
        "The NVIDIA driver was upgraded while in use ({detail}). Reboot once its jobs have ended, "
        "unless the doctor offers to reload it."
    ),
    ErrorCode.DRIVER_HUNG: N_(
        "The NVIDIA driver has not answered for {seconds} s. Check `dmesg`; it may need a reboot."
    ),
    ErrorCode.DRIVER_FAILED: N_("The NVIDIA driver failed ({detail}). Try nvidia-smi on the host."),
    ErrorCode.READ_ONLY: N_(
        "Nothing was changed, because of --read-only or --read-only-host. Start gputui "
        "again without that option."
    ),
    ErrorCode.NEEDS_CONFIRMATION: N_(
        "Nothing was changed: there is no terminal to ask for confirmation. Add --yes."
    ),
    ErrorCode.STATE_CHANGED: N_(
        "Nothing was changed: the host's state has changed since the plan was shown. Try again."
    ),
    ErrorCode.HOST_BUSY: N_(
        "Nothing was changed: another change to this host, by {user}, has not ended. Try again "
        "later."
    ),
    ErrorCode.LOCK_FAILED: N_(
        "Nothing was changed: the host could not be locked against other changes ({detail}). "
        "That needs flock, from util-linux."
    ),
    ErrorCode.LOCK_LOST: N_(
        "The change was stopped: it was held up for so long that someone else may be changing "
        "the host by now. Run the doctor."
    ),
    ErrorCode.STEP_FAILED: N_("`{command}` failed ({detail}). The steps after it were not run."),
    ErrorCode.STEP_TIMEOUT: N_(
        "`{command}` did not finish within {seconds} s and may still be running. Check the host."
    ),
    ErrorCode.SUDO_NEEDS_PASSWORD: N_(
        "sudo needs a password, and there is no terminal to ask for it."
    ),
    ErrorCode.SUDO_WRONG_PASSWORD: N_(
        "sudo refused the password. It was tried only once, since failures can lock an account."
    ),
    ErrorCode.SUDO_SILENT: N_(
        "sudo did not report whether it accepted the password. The password was tried once."
    ),
    ErrorCode.MPS_PIPES_LOST: N_("That MPS daemon has lost its pipes. Fix mps-broken first."),
    ErrorCode.DETACHED_LIVES_ON: N_(
        "The job is detached from its GPU, but its process has not ended. Send it KILL."
    ),
    ErrorCode.IDLE_STOP_UNSEEN: N_(
        "This host hides root's processes, so an idle stop cannot be found. Stop MPS instead."
    ),
    ErrorCode.SUDO_CANCELLED: N_("No password was given for sudo."),
    ErrorCode.SUDO_REFUSED: N_(
        "You cannot run this with sudo there ({detail}). Ask someone who can."
    ),
    ErrorCode.FORCE_NEEDS_TERMINAL: N_(
        "Nothing was changed: to force it, you must type the host's name in a terminal, "
        "even with --yes."
    ),
    ErrorCode.STATE_UNWRITABLE: N_(
        "Cannot write {path} ({detail}). Make it writable, or set GPUTUI_STATE_DIR."
    ),
    ErrorCode.SYSTEM_UNKNOWN: N_(
        "The host's boot configuration could not be read. Try again in a moment."
    ),
    ErrorCode.NO_REMEDY: N_("gputui cannot fix this itself. {advice}"),
    ErrorCode.FINDING_NOT_CHECKED: N_("Nothing was changed: {finding} was not checked ({reason})."),
    ErrorCode.NO_SUCH_GPU: N_("No working GPU is called '{name}'. Choose from {gpus:indices}."),
    ErrorCode.GPU_NOT_MISSED: N_(
        "No GPU '{name}' has vanished from this host. Give the UUID that gpu-missing shows."
    ),
    ErrorCode.GPU_GONE: N_("GPU {gpus:indices} no longer answers. Run the doctor."),
    ErrorCode.GPU_IN_USE: N_("Nothing was changed: GPU {gpu} is in use ({jobs:jobs})."),
    ErrorCode.GPU_USE_UNKNOWN: N_(
        "Nothing was changed: a process that gputui cannot see may be running on GPU {gpu}."
    ),
    ErrorCode.MODE_UNCHANGED: N_("GPU {gpus:indices} is still in its old compute mode."),
    ErrorCode.DRIVER_NOT_RELEASED: N_(
        "Nothing was changed: gputui's own query of the driver has not ended. Run the doctor."
    ),
    ErrorCode.RESET_FAILED: N_("The GPU was not reset ({detail})."),
    ErrorCode.GPU_HELD: N_("GPU {gpu} was not reset ({detail}). {who}"),
    ErrorCode.PERSISTENCE_NOT_RESTORED: N_(
        "GPU {gpu} was reset, but its persistence mode did not come back on. Run the doctor."
    ),
    ErrorCode.DRIVER_IN_USE: N_("Nothing was changed: the driver is in use ({jobs:jobs})."),
    ErrorCode.RESET_DID_NOT_CURE: N_("GPU {gpu} still has its fault. The next step is a reboot."),
    ErrorCode.KERNEL_LOG_UNREADABLE: N_(
        "Even root cannot read the kernel log here, as is usual in a container ({detail})."
    ),
    ErrorCode.STILL_BUSY: N_("GPU {gpu} still shows as busy. The next step is a reset."),
    ErrorCode.PERSISTENCE_UNSUPPORTED: N_("The GPUs of this host have no persistence mode."),
    ErrorCode.PERSISTENCE_UNCHANGED: N_("Persistence has not changed on GPU {gpus:indices}."),
    ErrorCode.BOOT_SETUP_UNCHANGED: N_(
        "The next boot would undo the change. "
        "See `systemctl cat nvidia-persistenced` and `journalctl -b -u nvidia-persistenced`."
    ),
    ErrorCode.NO_SUCH_JOB: N_("No GPU process has the pid {pid}. See `gputui status`."),
    ErrorCode.JOB_NOT_VISIBLE: N_(
        "No signal was sent: pid {pid} cannot be seen from this login, "
        "and the number may mean another process here."
    ),
    ErrorCode.JOB_OF_OTHER_USER: N_(
        "No signal was sent: {job:job} is not yours. Add --other-user."
    ),
    ErrorCode.JOB_IS_MPS_SERVER: N_(
        "No signal was sent: pid {pid} is an MPS server, and its jobs would end. Stop MPS instead."
    ),
    ErrorCode.JOB_ENDED: N_("No signal was sent: that process has already ended."),
    ErrorCode.RUN_LIVES_ON: N_(
        "The signal was sent, but these pids have not ended yet: {pids}. Wait, or send KILL."
    ),
    ErrorCode.PROCESS_LIVES_ON: N_(
        "The signal was sent, but the process has not ended yet. Wait, or send KILL."
    ),
    ErrorCode.IDLE_STOP_FAILED: N_("The idle stop did not start ({detail})."),
    ErrorCode.IDLE_STOP_UNCHANGED: N_(
        "The idle stop is not set as requested. Check the state of MPS."
    ),
    ErrorCode.MPS_OFF: N_("Nothing was changed: that MPS daemon is not running."),
    ErrorCode.MPS_ONLY_SHARED: N_(
        "Nothing was changed: you have no private MPS daemon, but the shared daemon of {user} is "
        "running. Add --shared to act on that one."
    ),
    ErrorCode.MPS_ONLY_PRIVATE: N_(
        "Nothing was changed: there is no shared MPS daemon, but your private one is running. "
        "Leave out --shared to act on that one."
    ),
    ErrorCode.MPS_RESTARTED: N_(
        "The MPS daemon quit, but a new one (pid {pid}) took its place at once. A service may be "
        "set to restart it: stop that service."
    ),
    ErrorCode.MULTI_USER_DRIVER: N_(
        "Multi-user MPS needs driver {needed} or newer. This host's driver: {version}."
    ),
    ErrorCode.MULTI_USER_GPU: N_(
        "Multi-user MPS needs Volta or newer GPUs, and GPU {gpus:indices} is older."
    ),
    ErrorCode.MULTI_USER_NOT_SHARED: N_(
        "Only a shared daemon, for the whole machine, can be multi-user."
    ),
    ErrorCode.MPS_ALREADY_ON: N_(
        "MPS is already running. Stop it before you choose other GPUs or modes."
    ),
    ErrorCode.MPS_NOT_OURS: N_("That MPS daemon belongs to {user}. Ask that user."),
    ErrorCode.MPS_SILENT: N_("The MPS daemon does not answer. Try again, or run the doctor."),
    ErrorCode.MPS_LIMITS_UNCHANGED: N_(
        "MPS did not accept the limits: it reports {limits:limits}. Driver 470 cannot limit memory."
    ),
    ErrorCode.MPS_SERVER_UNKNOWN: N_(
        "No signal was sent: pid {pid} runs through an MPS server that gputui cannot "
        "find, so a signal could make that server's other jobs hang."
    ),
    ErrorCode.MPS_NOT_DETACHED: N_(
        "No signal was sent: MPS did not detach the job ({detail}), so a signal could "
        "make other MPS jobs hang."
    ),
    ErrorCode.MPS_UNKNOWN: N_("The state of MPS could not be read. Try again in a moment."),
    ErrorCode.MPS_NOT_INSTALLED: N_(
        "MPS is not installed: nvidia-cuda-mps-server was not found. "
        "Install nvidia-cuda-mps (Debian) or nvidia-compute-utils (Ubuntu)."
    ),
    ErrorCode.MPS_FOLDER_UNSAFE: N_(
        "MPS was not started: its folder is a link, or belongs to another user "
        "(`{command}` failed). Ask an administrator to remove the folder."
    ),
    ErrorCode.MPS_IN_USE: N_(
        "MPS was not stopped: jobs use it or wait for it ({jobs:jobs}). Set it to stop when idle."
    ),
    ErrorCode.MPS_CLIENTS_UNKNOWN: N_(
        "MPS was not stopped: it does not report whether jobs use it. Set it to stop when idle."
    ),
    ErrorCode.MPS_DID_NOT_START: N_(
        "The MPS daemon exited right after it started. See {log_dir}/control.log."
    ),
    ErrorCode.MPS_DID_NOT_STOP: N_(
        "The MPS daemon (pid {pid}) is still running; it may be waiting for its server "
        "to end. Check again in a moment."
    ),
    ErrorCode.BAD_COMMAND: N_("The command cannot be run: {reason}."),
    ErrorCode.NO_SUCH_FOLDER: N_(
        "Nothing was started: the folder {folder} does not exist there, or you may not enter it."
    ),
    ErrorCode.NO_SUCH_PROGRAM: N_(
        "Nothing was started: your login shell does not find the program {program} from {folder}."
    ),
    ErrorCode.PROGRAM_NOT_EXECUTABLE: N_(
        "Nothing was started: {program} is not executable. Put `python` or `bash` before it."
    ),
    ErrorCode.NO_SUCH_PROCESS: N_(
        "Nothing was started: no running process that you can see has the pid {pid}."
    ),
    ErrorCode.LOGIN_SHELL_SILENT: N_(
        "Nothing was started: {shell} did not get through its startup files in {seconds} s."
    ),
    ErrorCode.NO_FREE_GPU: N_(
        "Nothing was started: too few GPUs are free ({count} needed). See `gputui free`."
    ),
    ErrorCode.GPU_BLOCKED: N_(
        "Nothing was started: GPU {gpu} cannot take the job ({why:blocked})."
    ),
    ErrorCode.GPU_TAKEN: N_("Nothing was started: GPU {gpu} has been taken in the meantime."),
    ErrorCode.GPUS_APART: N_(
        "Nothing was started: one job cannot use GPU {names} together. A MIG slice is used alone, "
        "and MPS must serve all of a job's GPUs or none."
    ),
    ErrorCode.MPS_LACKS_GPU: N_(
        "Nothing was started: your MPS daemon cannot serve GPU {gpu}. Choose another GPU, or "
        "run the job without MPS."
    ),
    ErrorCode.TOO_MANY_LOGS: N_(
        "Nothing was started: you have {count} logs there. This removes those over 30 days old: "
        "{remove}"
    ),
    ErrorCode.LAUNCH_NOT_STARTED: N_("Nothing was started ({detail})."),
    ErrorCode.OLD_JOB_LIVES_ON: N_(
        "Nothing was started: the old job was told to end, but still runs. "
        "You can start the new one when it has ended."
    ),
    ErrorCode.LAUNCH_FAILED: N_(
        "The job ended at once, with exit status {status}. Its log is {log}."
    ),
    ErrorCode.LAUNCH_LACKED_PROGRAM: N_(
        "The job ended at once, because the program {program} was not found. Its log is {log}."
    ),
    ErrorCode.NO_REMOTE_FILES: N_("'local' is this machine, so its files are already here."),
}


def describe(error: GputuiError) -> str:
    from gputui.present.messages import say  # late: it loads the whole model, and `cp` needs none

    if error.code in login_errors.SENTENCES:
        message = login_errors.message(error)
    else:
        message = Message(SENTENCES[error.code], **error.details)
    if keyword := error.details.get("needs_ssh"):
        sentence = N_(
            "{problem} This host's {keyword} works only through OpenSSH's ssh, which was not used."
        )
        message = Message(sentence, keyword=keyword, problem=message)
    if guarded := error.details.get("same_as"):
        sentence = N_("This is the same machine as {host}. {problem}")
        message = Message(sentence, host=guarded, problem=message)
    if guarded := error.details.get("may_be"):
        sentence = N_(
            "Nothing was changed, because this may be the read-only host {host}. To tell them "
            "apart, gputui needs a login to {host} or its host key: run `ssh {host}` once."
        )
        message = Message(sentence, host=guarded)
    if host := error.details.get("jump_host"):
        message = Message(N_("At the jump host {host}: {problem}"), host=host, problem=message)
    return say(message)
