"""The programs that test servers are made of. They are built or fetched into .cache/ on demand.

Nothing is installed on the machine: Debian packages are only unpacked.
"""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CACHE = HERE.parent.parent / ".cache" / "rig"
NVML_FILE = "libnvidia-ml.so.550.163.01"
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# The Debian suite that has each driver's MPS programs.
MPS_SUITES = {"470": "bullseye", "535": "bookworm", "550": "trixie", "555": "experimental"}
MPS_DRIVER = os.environ.get("GPUTUI_MPS_DRIVER") or "535"  # for the tests that name none


class Unavailable(Exception):
    pass


def give_up(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must not skip: {reason}", pytrace=False)
    pytest.skip(reason)


@contextlib.contextmanager
def _locked(name):
    """Tests may run in several processes."""
    import fcntl

    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def part(make):
    """Tries once. A test that needs a part that cannot be had skips, or in CI fails."""

    @functools.cache
    def attempt():
        if sys.platform != "linux":
            return Unavailable("the rig needs Linux")
        with _locked(make.__name__):
            try:
                return make()
            except Unavailable as missing:
                return missing

    def get():
        if isinstance(found := attempt(), Unavailable):
            give_up(f"no {make.__name__}: {found}")
        return found

    return get


def run(*command, cwd=None):
    try:
        result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(error) from error
    if result.returncode:
        raise Unavailable(f"{command[0]} failed: {result.stderr.strip()[-300:]}")
    return result.stdout


def _apt(folder, source_line=None):
    """An apt-get command with package lists of its own in this folder."""
    (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = {"State::lists": folder / "lists", "Cache": folder}
    if source_line:
        (folder / "only.list").write_text(source_line)
        settings |= {"Etc::sourcelist": folder / "only.list", "Etc::sourceparts": "-"}
    apt = ["apt-get", *(f"-oDir::{key}={value}" for key, value in settings.items())]
    apt += ["-oDir::Cache::pkgcache=pkgcache.bin", "-oAcquire::GzipIndexes=false"]  # for speed
    updated = folder / "updated"
    if not updated.exists() or time.time() - updated.stat().st_mtime > 3600:
        try:
            run(*apt, "update")
        except Unavailable:
            if source_line:  # otherwise it may be some unrelated source that failed
                raise
        updated.touch()
    return apt


@part
def _shared_apt():
    return _apt(CACHE / "apt")


def _unpacked(name, choose_packages, source_line=None):
    if (root := CACHE / name).exists():
        return root
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        scratch = Path(folder)
        apt = _apt(scratch, source_line) if source_line else _shared_apt()
        run(*apt, "download", *choose_packages(apt), cwd=scratch)
        for package in scratch.glob("*.deb"):
            run("dpkg", "-x", package, scratch / "root")
        (scratch / "root").rename(root)
    return root


def _with_what_they_need(*packages):
    def choose(apt):
        plan = run(*apt, "-s", "install", "--reinstall", "--no-install-recommends", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.M)

    return choose


@part
def openssh():
    """The folder that holds usr/sbin/sshd."""
    if not all(map(shutil.which, ("ssh", "ssh-keygen", "ssh-agent"))):
        raise Unavailable("the rig needs OpenSSH's client programs")
    if Path("/usr/sbin/sshd").exists():
        return Path("/")
    return _unpacked("openssh", _with_what_they_need("openssh-server", "openssh-sftp-server"))


@part
def dropbear():
    return _unpacked("dropbear", _with_what_they_need("dropbear-bin"))


@part
def proftpd():
    return _unpacked("proftpd", _with_what_they_need("proftpd-core", "proftpd-mod-crypto"))


@part
def rclone():
    """The folder that holds bin/rclone. Debian's is several years older."""
    return _conda_prefix("rclone", "rclone")


@part
def git():
    """The path of the git program."""
    return shutil.which("git") or _from_conda_forge("git")


@part
def rsync():
    """The path of the rsync program."""
    return shutil.which("rsync") or _from_conda_forge("rsync")


@part
def newest_ssh():
    """The ssh of the latest OpenSSH release, which is newer than the machine's."""
    return _conda_prefix("newest-ssh", "openssh") / "bin/ssh"


def _conda_prefix(name, package):
    prefix = CACHE / name
    if not (prefix / "whole").exists():  # an interrupted run leaves a part of it
        shutil.rmtree(prefix, ignore_errors=True)
        run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", package)
        (prefix / "whole").touch()
    return prefix


def _from_conda_forge(name):
    return str(_conda_prefix(name, name) / "bin" / name)


@part
def sudo():
    return _unpacked("sudo", _with_what_they_need("sudo"))


@part
def one_time_codes():
    """A PAM module."""
    root = _unpacked("codes", lambda apt: ["libpam-google-authenticator"])
    return next(root.rglob("pam_google_authenticator.so"))


@part
def sshpass():
    """The path of the sshpass program."""
    return _unpacked("sshpass", lambda apt: ["sshpass"]) / "usr/bin/sshpass"


@part
def kerberos():
    return _unpacked("kerberos", _with_what_they_need("krb5-kdc", "krb5-admin-server", "krb5-user"))


@part
def softhsm():
    return _unpacked("softhsm", _with_what_they_need("softhsm2"))


@part
def security_key():
    """The FIDO device in software with which OpenSSH tests itself."""
    return next(_unpacked("fido", lambda apt: ["openssh-tests"]).rglob("sk-dummy.so"))


@part
def systemd():
    return _unpacked("systemd", _with_what_they_need("systemd", "libsystemd-shared"))


@part
def shells():
    """The folder that tcsh and fish are unpacked in."""
    return _unpacked("shells", _with_what_they_need("tcsh", "fish", "fish-common"))


@part
def tmux():
    """The folder that holds usr/bin/tmux."""
    return _unpacked("tmux", _with_what_they_need("tmux"))


@part
def prometheus():
    """The folder of prometheus and promtool. What else the package needs is for its web pages."""
    return _unpacked("prometheus", lambda apt: ["prometheus"]) / "usr/bin"


@part
def gbk_locale():
    """A folder for LOCPATH that holds zh_CN.GBK."""
    if not (folder := CACHE / "gbk").exists():
        sources = _unpacked("locales", lambda apt: ["locales"]) / "usr/share/i18n"
        (scratch := CACHE / "gbk.new").mkdir(exist_ok=True)
        define = ("localedef", "-f", "GBK", "-i", "zh_CN", scratch / "zh_CN.GBK")
        run("env", f"I18NPATH={sources}", *define)
        scratch.rename(folder)
    return folder


@part
def standins():
    folder = CACHE / "standins"
    folder.mkdir(exist_ok=True)
    for source, output, flags in (
        (HERE / "nvml_standin.c", folder / NVML_FILE, ("-shared", "-fPIC")),
        (HERE / "cuda_standin.c", folder / "libcuda.so", ("-shared", "-fPIC")),
        (HERE / "cuda_job_standin.c", folder / "libcuda_job.so", ("-shared", "-fPIC")),
        (HERE / "nss_hung.c", folder / "libnss_hung.so.2", ("-shared", "-fPIC")),
        (HERE / "machine_pids.c", folder / "machine_pids.so", ("-shared", "-fPIC")),
        (HERE / "sleeper.c", folder / "sleeper", ()),
        (HERE / "slow_pipe.c", folder / "slow_pipe", ()),
    ):
        if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
            run("cc", *flags, "-o", output, source)
    if not (link := folder / "libnvidia-ml.so.1").is_symlink():
        link.unlink(missing_ok=True)
        link.symlink_to(NVML_FILE)
    return folder


def _debian_source(suite):
    files = [Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("*")]
    sources = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    mirror = re.search(r"^[^#\n]*?(https?://\S+/debian)/?(?:\s|$)", sources, re.M)
    if not mirror or not DEBIAN_KEYRING.exists():
        raise Unavailable("it is fetched from a Debian mirror, and apt here names none")
    options = f"signed-by={DEBIAN_KEYRING} check-valid-until=no target=Packages"
    return f"deb [{options}] {mirror[1]} {suite} non-free\n"


@functools.cache
def _fetched_mps(driver):
    """The folder that this driver's programs are unpacked in, or why they cannot be had."""
    suite = MPS_SUITES[driver]

    def choose(apt):
        offered = re.search(r"_(\d+)\.", run(*apt, "--print-uris", "download", "nvidia-cuda-mps"))
        if not offered or offered[1] != driver:
            raise Unavailable(f"it now has driver {offered and offered[1]}")
        return ["nvidia-cuda-mps", "libcuda1"]

    with _locked(f"nvidia-{driver}"):
        try:
            return _unpacked(f"nvidia-{driver}", choose, _debian_source(suite))
        except Unavailable as missing:
            return Unavailable(
                f"no MPS of driver {driver} from Debian {suite}: {missing}. If that suite has "
                "moved on or is gone, correct MPS_SUITES in tests/rig/parts.py"
            )


def nvidia_mps(driver=None):
    """NVIDIA's control daemon, server and libcuda, from Debian's non-free. Never to be committed.

    Debian replaces and retires its drivers, which is no fault of a change. So while the usual
    driver can be had, the tests of another that cannot are skipped, even in CI.
    """
    isolation()
    if MPS_DRIVER not in MPS_SUITES:
        pytest.fail(f"GPUTUI_MPS_DRIVER is not one of {', '.join(MPS_SUITES)}", pytrace=False)
    if not isinstance(found := _fetched_mps(driver or MPS_DRIVER), Unavailable):
        return found
    if isinstance(_fetched_mps(MPS_DRIVER), Unavailable):
        give_up(str(found))
    pytest.skip(str(found))


@part
def python36():
    return _conda_prefix("python36", "python=3.6")


@functools.cache
def can_isolate():
    try:
        run("unshare", "-m", "-p", "-n", "-f", "--mount-proc", "nsenter", "--version")
    except Unavailable:
        return False
    return os.geteuid() == 0


def isolation():
    if not can_isolate():
        give_up("no namespaces: several users, mounts and MPS need root")
