"""The sentences for an ssh config that cannot be used, and for a login that fails."""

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
    ErrorCode.SETTING_NEEDS_SSH: N_(
        "Your ssh config sets {keyword} for this host, which gputui's own SSH client cannot "
        "follow. Correct or remove that line, or let gputui use OpenSSH's ssh."
    ),
    ErrorCode.PROXY_UNSUPPORTED: N_(
        "This host needs {keyword}, which works only through your ssh. Let gputui use that, or "
        "use ProxyJump."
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
        "directory is accessible, and that ~/.bashrc does not start tcsh or fish."
    ),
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
    ErrorCode.SSH_FAILED: N_("ssh could not connect ({detail})."),
    ErrorCode.SSH_MISSING: N_(
        "--transport ssh needs the ssh program, which was not found. Install OpenSSH's client."
    ),
    ErrorCode.HOST_KEY_UNREADABLE: N_(
        "The source needs this host's key, which is neither in your known_hosts nor readable in "
        "/etc/ssh on the host. Copy without -R."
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
        "This login needs Kerberos, which works only through your ssh. Get a ticket with kinit, "
        "and set GSSAPIAuthentication yes in your ssh config."
    ),
    # Only the recordings of earlier releases hold this code.
    ErrorCode.ONLY_CONTROL_MASTER: N_("Only the ControlMaster at {path} could log in."),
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
}


def message(error: GputuiError) -> Message:
    """The sentence for an error whose code is in SENTENCES, and what the server has said."""
    whole = Message(_sentence(error), **error.details)
    if text := error.details.get("ssh_text"):
        whole = Message(N_("{problem} ssh said: {text}."), problem=whole, text=text)
    if text := error.details.get("server_text"):
        whole = Message(N_("{problem} The server said: {text}"), problem=whole, text=text)
    return whole


def _sentence(error: GputuiError) -> str:
    """Where the server has given its own reason, our guesses at one are left out."""
    has_reason, has_hung_up = "server_text" in error.details, "hung_up" in error.details
    match error.code:
        case ErrorCode.LOGIN_REFUSED if not error.is_final:
            return N_(
                "The key that worked for {user} before was refused. gputui tries it again from "
                "time to time."
            )
        case ErrorCode.LOGIN_REFUSED if has_hung_up and has_reason:
            return N_("Login as {user} was refused.")
        case ErrorCode.LOGIN_REFUSED if has_hung_up:
            return N_(
                "The server hung up during the login as {user}, as it does if an account has "
                "expired or is barred. Ask its administrator."
            )
        case ErrorCode.LOGIN_REFUSED if has_reason:
            return N_("Login as {user} was refused with each of your keys.")
        case ErrorCode.ANSWER_REFUSED if has_hung_up:
            return N_(
                "The connection ended after the password or code for {user} was sent. It may have "
                "been refused, so gputui does not send it again."
            )
        case ErrorCode.NO_ROUTE if has_reason:
            return N_("{address} ended the connection.")
    return SENTENCES[error.code]
