"""One line for each GputuiError: the cause, then the next step."""

from gputui.i18n.text import N_, Message
from gputui.model.errors import ErrorCode, GputuiError

SENTENCES = {
    ErrorCode.BAD_HOST: N_(
        "'{host}' is not a host. Write an ssh alias, [user@]host[:port] or local."
    ),
    ErrorCode.BAD_PORT: N_("'{port}' is not a port. Use a number from 1 to 65535."),
    ErrorCode.BAD_OPTION: N_("Bad -o option ({detail}). Write -o Keyword=value, as for ssh."),
    ErrorCode.CONFIG_UNREADABLE: N_(
        "Cannot read {path} ({detail}). Check the path and its permissions."
    ),
    ErrorCode.CONFIG_INVALID: N_("The ssh config cannot be used ({detail}). Correct that line."),
    ErrorCode.PATH_UNKNOWN: N_(
        "Cannot tell which Windows file your ssh means by {path}. "
        "Set UserKnownHostsFile to a path with a drive letter."
    ),
    ErrorCode.ALGORITHMS_UNSUPPORTED: N_(
        "{keyword} in your ssh config allows no algorithm that gputui supports. Add "
        "another algorithm to it."
    ),
    ErrorCode.PROXY_UNSUPPORTED: N_(
        "This host needs {keyword}, which gputui cannot use. "
        "Use ProxyJump, or a ProxyCommand without it."
    ),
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
    ErrorCode.UNKNOWN_HOST: N_(
        "No host called '{hostname}' was found. Check the spelling, or add it to your ssh config."
    ),
    ErrorCode.CONNECTION_REFUSED: N_(
        "{address} refused the connection. Check the port, and that sshd is running."
    ),
    ErrorCode.NO_ROUTE: N_("Cannot connect to {address} ({detail}). Check the network or VPN."),
    ErrorCode.CONNECT_TIMEOUT: N_(
        "{address} did not answer in time. Check that it is on, and the network or VPN."
    ),
    ErrorCode.CONNECTION_LOST: N_("The connection was lost. Check the network, then try again."),
    ErrorCode.NO_COMMON_ALGORITHM: N_(
        "{address} offers no algorithm that gputui and your ssh config allow "
        "({detail}). Check that setting, or ask the administrator to update sshd."
    ),
    ErrorCode.NO_SHELL: N_(
        "This account cannot run commands ({detail}). Watching needs a shell; gputui cp does not."
    ),
    ErrorCode.SHELL_SILENT: N_(
        "The login worked, but no shell started within {seconds} s. Check that the home "
        "directory is accessible, and that ~/.bashrc starts no other shell."
    ),
    ErrorCode.SILENT: N_(
        "The host has sent nothing for {seconds} s. Check whether it is overloaded."
    ),
    ErrorCode.BAD_DATA: N_(
        "The host sent data that gputui cannot use ({detail}). Please report this."
    ),
    ErrorCode.INTERNAL: N_("gputui had an internal error ({detail}). Please report this."),
    ErrorCode.HOST_KEY_UNKNOWN: N_(
        "The host key ({fingerprint}) is not trusted yet. Check it and accept it in a terminal, "
        "or pass -o StrictHostKeyChecking=accept-new."
    ),
    ErrorCode.HOST_KEY_CHANGED: N_(
        "The host key has CHANGED (now {fingerprint}); another machine may be pretending to be "
        'this host. If the host was reinstalled, run: ssh-keygen -R "{entry}" -f "{path}"'
    ),
    ErrorCode.HOST_KEY_REJECTED: N_(
        "The host key cannot be trusted ({detail}). Ask the server's administrator."
    ),
    ErrorCode.REVOCATIONS_UNREADABLE: N_(
        "Cannot read the revoked host keys in {path} ({detail}), so no host is trusted. "
        "Repair that file, or correct RevokedHostKeys."
    ),
    ErrorCode.KNOWN_HOSTS_UNWRITABLE: N_(
        "Cannot save the host key in {path} ({detail}). Make that file writable."
    ),
    ErrorCode.LOGIN_REFUSED: N_(
        "Login as {user} was refused. Check the user name, and pass the right key with -i."
    ),
    ErrorCode.NO_KEY: N_(
        "No key was found to log in as {user}. Pass one with -i, or load one into ssh-agent."
    ),
    ErrorCode.ANSWER_REFUSED: N_(
        "The password or code for {user} was refused. Check the user name before you try again: "
        "servers ban an address after a few failures."
    ),
    ErrorCode.LOGIN_CANCELLED: N_(
        "The login as {user} was cancelled. Try again to get a new login prompt."
    ),
    ErrorCode.NOBODY_TO_ASK: N_(
        "Login as {user} needs a password or a code, and gputui cannot ask for one in batch mode "
        "or without a terminal. Run this in a terminal, or log in with a key."
    ),
    ErrorCode.ONLY_KERBEROS: N_(
        "This login needs Kerberos, which gputui does not have. "
        "Use a key or a password, or ask the administrator to allow one."
    ),
    ErrorCode.ONLY_CONTROL_MASTER: N_(
        "ssh logs in through a connection that is already open ({path}), which gputui cannot "
        "share. Log in from a terminal with your password or code, or pass a key with -i."
    ),
    ErrorCode.PROXY_FAILED: N_("The ProxyCommand failed ({detail}). Check it in your ssh config."),
    ErrorCode.PROXY_REFUSED: N_(
        "The ProxyCommand could not log in ({detail}), and it has no terminal to ask "
        "for a password. Use ProxyJump instead, or give it a key."
    ),
    ErrorCode.KEY_ENCRYPTED: N_(
        'Login failed, and the key {path} needs a passphrase. Run: ssh-add "{path}"'
    ),
    ErrorCode.KEY_UNWRITABLE: N_(
        "Cannot save the new key as {path} ({detail}). Make one with ssh-keygen, and try again."
    ),
    ErrorCode.KEY_NOT_TAKEN: N_(
        "The key is in ~/.ssh/authorized_keys there, but a login with it was refused. "
        "Check that only you can write to your home and ~/.ssh, or ask the administrator."
    ),
    ErrorCode.KEY_NOT_ENOUGH: N_(
        "This host does not accept a key instead of the password. Ask its administrator."
    ),
    ErrorCode.NO_PLACE_FOR_A_KEY: N_(
        "No public key can be read from your key files for this host. Name another key "
        "file with -i."
    ),
    ErrorCode.KEY_PUTTY: N_(
        "Login failed, and {path} is a PuTTY key. Export it from PuTTYgen as an OpenSSH key."
    ),
    ErrorCode.KEY_UNREADABLE: N_(
        "Login failed, and the key {path} cannot be read ({detail}). Pass a private key with -i."
    ),
    ErrorCode.KEY_NOT_ALLOWED: N_(
        "Login failed, and {keyword} in your ssh config does not allow one of your keys "
        "({detail}). Pass another key with -i, or change that setting."
    ),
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

    sentence = SENTENCES[error.code]
    if error.code is ErrorCode.LOGIN_REFUSED and not error.is_final:
        sentence = N_(
            "The key that worked for {user} before was refused. gputui tries it again from time "
            "to time."
        )
    elif error.details.get("hung_up"):
        sentence = N_(
            "The connection ended after the password or code for {user} was sent. It may have "
            "been refused, so gputui does not send it again."
        )
    message = Message(sentence, **error.details)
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
