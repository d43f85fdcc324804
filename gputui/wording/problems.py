"""One line for each Problem: the cause, then the next step."""

from gputui.model.problem import Cause, Problem
from gputui.text import N_, _, printable

SENTENCES = {
    Cause.BAD_HOST: N_("'{host}' is not a host. Write an ssh alias, [user@]host[:port] or local."),
    Cause.BAD_PORT: N_("'{port}' is not a port. Use a number from 1 to 65535."),
    Cause.BAD_OPTION: N_("Bad -o option ({detail}). Write -o Keyword=value, as for ssh."),
    Cause.CONFIG_UNREADABLE: N_("Cannot read {path} ({detail}). Check the path and its rights."),
    Cause.CONFIG_INVALID: N_("The ssh config cannot be used ({detail}). Correct that line."),
    Cause.PROXY_UNSUPPORTED: N_(
        "This host needs {keyword}, which gputui cannot use yet. "
        "Forward a port with ssh -L and connect to that."
    ),
    Cause.LOCAL_UNSUPPORTED: N_("'local' works only on Linux. Name a server instead."),
    Cause.NOT_IN_DEMO: N_("The demo has no host '{host}'. Choose from: {hosts}."),
    Cause.UNKNOWN_HOST: N_(
        "No host called '{hostname}' was found. Check the spelling, or add it to your ssh config."
    ),
    Cause.CONNECTION_REFUSED: N_(
        "{address} refused the connection. Check the port, and that sshd is running."
    ),
    Cause.NO_ROUTE: N_("Cannot connect to {address} ({detail}). Check the network or VPN."),
    Cause.CONNECT_TIMEOUT: N_(
        "{address} did not answer in time. Check that it is on, and the network or VPN."
    ),
    Cause.CONNECTION_LOST: N_("The connection was lost. Check the network, then try again."),
    Cause.NO_COMMON_ALGORITHM: N_(
        "{address} offers no algorithm that gputui accepts ({detail}). "
        "Ask its administrator to update sshd."
    ),
    Cause.NO_SHELL: N_(
        "This account cannot run commands ({detail}). Watching needs a shell; gputui cp does not."
    ),
    Cause.SILENT: N_("The host has sent nothing for {seconds} s. Check whether it is overloaded."),
    Cause.BAD_DATA: N_("The host sent data that we cannot use ({detail}). Please report this."),
    Cause.INTERNAL: N_("gputui hit a fault of its own ({detail}). Please report this."),
    Cause.HOST_KEY_UNKNOWN: N_(
        "The host key ({fingerprint}) is not trusted yet. Check it and accept it in a terminal, "
        "or pass -o StrictHostKeyChecking=accept-new."
    ),
    Cause.HOST_KEY_CHANGED: N_(
        "The host key has CHANGED (now {fingerprint}); someone may be posing as this host. "
        'If it was reinstalled, run: ssh-keygen -R "{entry}" -f "{path}"'
    ),
    Cause.HOST_KEY_REJECTED: N_(
        "The host key cannot be trusted ({detail}). Ask the server's administrator."
    ),
    Cause.KNOWN_HOSTS_UNWRITABLE: N_(
        "Cannot save the host key in {path} ({detail}). Make that file writable."
    ),
    Cause.LOGIN_REFUSED: N_(
        "Login as {user} was refused. Check the user name, and pass the right key with -i."
    ),
    Cause.NO_KEY: N_(
        "No key was found to log in as {user}. Pass one with -i, or load one into ssh-agent."
    ),
    Cause.KEY_ENCRYPTED: N_(
        'Login failed, and the key {path} needs a passphrase. Run: ssh-add "{path}"'
    ),
    Cause.KEY_PUTTY: N_(
        "Login failed, and {path} is a PuTTY key. Export it from PuTTYgen as an OpenSSH key."
    ),
    Cause.KEY_UNREADABLE: N_(
        "Login failed, and the key {path} cannot be read ({detail}). Pass a private key with -i."
    ),
    Cause.NO_NVIDIA_SOFTWARE: N_(
        "No GPU can be read: neither libnvidia-ml nor a working nvidia-smi was found. "
        "Install the NVIDIA driver, or choose another host."
    ),
    Cause.NO_GPU: N_("The NVIDIA driver sees no GPU. Check `lspci | grep -i nvidia` on the host."),
    Cause.DRIVER_NOT_LOADED: N_(
        "The NVIDIA driver is not loaded. Check `sudo modprobe nvidia` and `dmesg` on the host."
    ),
    Cause.DRIVER_MISMATCH: N_(
        "The NVIDIA driver was upgraded while in use ({detail}). Reboot once its jobs have ended."
    ),
    Cause.DRIVER_HUNG: N_(
        "The NVIDIA driver has not answered for {seconds} s. Check `dmesg`; it may need a reboot."
    ),
    Cause.DRIVER_FAILED: N_("The NVIDIA driver failed ({detail}). Try nvidia-smi on the host."),
    Cause.READ_ONLY: N_("Nothing was changed, because of --read-only. Start again without it."),
    Cause.NEEDS_CONFIRMATION: N_("Nothing was changed: there is no terminal to ask on. Add --yes."),
    Cause.STATE_CHANGED: N_("Nothing was changed: the host is no longer as shown. Try again."),
    Cause.STEP_FAILED: N_("`{command}` failed ({detail}). The steps after it were not run."),
    Cause.STEP_TIMEOUT: N_(
        "`{command}` did not finish within {seconds} s and may still be running. Check the host."
    ),
    Cause.MPS_UNKNOWN: N_("The state of MPS could not be read. Try again in a moment."),
    Cause.MPS_NOT_INSTALLED: N_(
        "MPS is not installed: nvidia-cuda-mps-server was not found. "
        "Install nvidia-cuda-mps (Debian) or nvidia-compute-utils (Ubuntu)."
    ),
    Cause.MPS_FOLDER_UNSAFE: N_(
        "MPS was not started: its folder is a link, or someone else's (`{command}` failed). "
        "Ask an administrator to remove it."
    ),
    Cause.MPS_IN_USE: N_(
        "MPS was not stopped: jobs are using it (pid {pids}). Stop it once they have ended."
    ),
    Cause.MPS_CLIENTS_UNKNOWN: N_(
        "MPS was not stopped: the daemon does not say whether jobs use it. "
        "If none do, run: {command}"
    ),
    Cause.MPS_DID_NOT_START: N_("The MPS daemon did not stay up. See {log_dir}/control.log."),
    Cause.MPS_DID_NOT_STOP: N_(
        "The MPS daemon (pid {pid}) is still running; it may be waiting for its server to end. "
        "Look again shortly."
    ),
    Cause.NO_REMOTE_FILES: N_("'local' is this machine, so its files are here already."),
}


def describe(problem: Problem) -> str:
    return printable(_(SENTENCES[problem.cause]).format(**problem.details))
