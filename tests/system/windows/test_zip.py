"""The zip of scripts/windows_zip.py, as a labmate uses it: from cmd.exe, here under Wine."""

import importlib.metadata
import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from packaging.requirements import Requirement

from tests.rig import parts, runs
from tests.rig.files import partial_bytes, tree, write
from tests.rig.lab import ROOT, wait_for
from tests.rig.logins import add_with_password, failures
from tests.rig.sudoers import PASSWORD
from tests.rig.wine import path_of, succeeded, windows_python

pytestmark = [pytest.mark.timeout(600), pytest.mark.xdist_group("wine")]

# Wine has stand-ins for more libraries than Windows 10 comes with, so running proves too little.
PART_OF_WINDOWS = re.compile(
    r"api-ms-win-(core|crt)-.*|(advapi32|bcrypt|bcryptprimitives|crypt32|iphlpapi|kernel32|ntdll"
    r"|ole32|oleaut32|rpcrt4|shlwapi|user32|version|winmm|ws2_32)\.dll"
)


def conda_records():
    """The rig's Python has the same packages as the zip's."""
    paths = windows_python().parent.glob("conda-meta/*.json")
    return [json.loads(path.read_bytes()) for path in paths]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    windows_python()  # the zip takes the same packages from micromamba's cache
    folder = tmp_path_factory.mktemp("dist")
    script = [sys.executable, ROOT / "scripts/windows_zip.py", folder]
    scratch = {"TMPDIR": str(tmp_path_factory.mktemp("scratch"))}
    succeeded(subprocess.run(script, capture_output=True, text=True, env=os.environ | scratch))
    (path,) = folder.glob("gputui-*-windows.zip")
    return path


@pytest.fixture(scope="module")
def app(archive, windows):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder := windows.drive_c / "my tools 工具")
    return folder / "gputui"


@pytest.fixture
def user(app, windows, tmp_path):
    """The environment of a user who has the zip on the PATH, and what an old Python left behind."""
    (tmp_path / "old").mkdir()
    (tmp_path / "old/json.py").write_text("raise SystemExit('the old Python was used')")
    stale = dict.fromkeys(("PYTHONHOME", "PYTHONPATH"), path_of(tmp_path / "old"))
    return stale | {"WINEPATH": r"C:\my tools 工具\gputui"}


def test_it_is_small_and_tells_nothing_of_the_machine_that_built_it(archive, app, tmp_path_factory):
    assert archive.stat().st_size < 40_000_000
    record = conda_records()[0]
    cache, registry = Path(record["link"]["source"]).parent, urlsplit(record["url"]).hostname
    traces = (ROOT, tmp_path_factory.getbasetemp(), cache, registry)
    pattern = re.compile(b"|".join(re.escape(os.fsencode(trace)) for trace in traces))
    files = (path for path in app.rglob("*") if path.is_file())
    assert [path for path in files if pattern.search(path.read_bytes())] == []


def test_it_has_every_library_that_windows_lacks(app):
    programs = [path for path in app.rglob("*") if path.suffix in (".exe", ".dll", ".pyd")]
    tables = parts.run("objdump", "-p", *programs).lower()
    wanted = set(re.findall(r"dll name: (\S+)", tables))
    assert {"python312.dll", "vcruntime140.dll"} < wanted
    lacking = wanted - {path.name.lower() for path in (app / "runtime").iterdir()}
    assert [name for name in lacking if not PART_OF_WINDOWS.fullmatch(name)] == []

    def key(name):
        return re.sub("[-_.]", "", name.lower())

    # pip decides what a package needs by the system that it runs on.
    on_windows = {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"}
    on_windows |= {"python_version": "3.12", "python_full_version": "3.12.0", "extra": ""}
    packages = list(importlib.metadata.distributions(path=[str(app / "runtime/packages")]))
    needs = [Requirement(line) for package in packages for line in package.requires or ()]
    needed = {
        key(need.name) for need in needs if not need.marker or need.marker.evaluate(on_windows)
    }
    assert "paramiko" in needed
    assert needed - {key(package.name) for package in packages} == set()


def test_it_has_every_licence(app):
    def name(folder):
        return folder.name.partition("-")[0]

    licensed = {name(path.parent) for path in app.glob("licenses/*/*") if path.stat().st_size > 300}
    wheels = set(map(name, app.glob("runtime/packages/*.dist-info"))) - {"gputui"}
    libraries = {path.name for path in app.glob("runtime/*.dll")}
    owners = {Path(file).name: each["name"] for each in conda_records() for file in each["files"]}
    assert len(wheels) > 15
    assert {"distlib", *wheels, *(owners[library] for library in libraries)} - licensed == set()


def test_status_and_jobs_with_no_other_python(windows, user, isolated_lab):
    server = isolated_lab.add()
    runs.put_on_gpus(server, [pid := runs.start(server, "a", 0.05)])
    windows.trust(isolated_lab, windows.own_profile)
    assert windows.type("python -V", env=user).returncode != 0
    assert "L40" in succeeded(windows.type("gputui status lab9", env=user)).stdout
    document = json.loads(succeeded(windows.type("gputui jobs lab9 --json", env=user)).stdout)
    assert [(job["pid"], job["state"]) for job in document["jobs"]] == [(pid, "running")]
    assert windows.type("gscp", env=user).returncode == 2  # and it waits for no key


def test_a_download_resumes_into_a_folder_as_cmd_completes_it(windows, app, user, lab, tmp_path):
    server = lab.add(slow=True)
    windows.trust(lab, windows.own_profile)
    data = write(server.home / "big", 100 << 20)
    (target := tmp_path / "my data 数据").mkdir()
    command = (app / "gscp.exe", "--connections", "1", "-l", "150000", "lab9:big", path_of(target))
    with windows.start_program(*command, env=user) as process:
        wait_for(lambda: server.logins("paramiko") and partial_bytes(target) > 70 << 20, 90)
        process.send_signal(signal.SIGKILL)  # the launcher, as when the window is closed
    wait_for(lambda: not windows.count())
    server.listener.cut()  # wineserver sometimes keeps the socket of a process that has ended
    wait_for(lambda: not server.listener.pids())
    result = succeeded(windows.type(rf'gscp lab9:big "{path_of(target)}\" -v', env=user))
    assert float(re.search(r"1 file, ([\d.]+) MB", result.stderr)[1]) < 80
    assert tree(target) == {"big": data}


def test_an_upload_with_cmds_quotes_through_a_proxy_command(windows, app, user, lab, tmp_path):
    server = lab.add()
    python, relay = path_of(app / "runtime/python.exe"), path_of(parts.HERE / "nc.py")
    with lab.config.open("a") as config:
        config.write(f' ProxyCommand "{python}" "{relay}" %h %p\n')
    windows.trust(lab, windows.own_profile)
    for name in ("a b/kept", "c d/kept", "c d/left.pt"):
        write(tmp_path / name, 10)
    line = r"""gscp -qr ".\a b\" '.\c d' --exclude '*.pt' --connections 0 lab9:"""
    assert succeeded(windows.type(line, env=user, cwd=tmp_path)).stderr == ""
    copied = {path.relative_to(server.home).as_posix() for path in server.home.glob("? ?/*")}
    assert copied == {"a b/kept", "c d/kept"}
    wait_for(lambda: not windows.count())


def test_a_login_asks_in_the_console_and_takes_what_an_input_method_types(windows, app, lab):
    add_with_password(lab, known=False)
    windows.trust(lab, windows.own_profile)
    with windows.in_a_console(app / "gscp.exe", path_of(app / "README.txt"), "lab9:") as console:
        console.expect("[y/N]")
        wait_for(lambda: not console.echoes)  # Wine takes the terminal over at its first read
        console.type("\uff59\xa0\r")  # in the console's code page, these are not UTF-8
        console.expect("Log")
        console.type(f"{PASSWORD}\r")
        assert console.finish() == 0
    shown = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", console.output)
    assert "Password:" in shown and PASSWORD.split()[-1] not in shown


def test_ctrl_c_at_the_password_ends_the_login_and_sends_none(windows, app, lab):
    """On Windows getpass reads Ctrl+C as a key. Wine would make a signal of a typed one."""
    server = add_with_password(lab)
    windows.trust(lab, windows.own_profile)
    code = "import msvcrt, sys, gputui.cli.main as m; msvcrt.ungetwch('\\3'); sys.exit(m.gscp())"
    with windows.in_a_console(app / "runtime/python.exe", "-c", code, "lab9:a", ".") as console:
        assert (console.finish(), failures(server)) == (130, 0)


def test_the_folder_is_added_to_the_users_path_once(windows, user):
    windows.type(r"reg add HKCU\Environment /v Path /t REG_EXPAND_SZ /d %NO_SUCH%\bin /f")
    for _ in range(2):
        succeeded(windows.type("add-gputui-to-path", env=user))
    assert "gputui" in succeeded(windows.type("gputui --version")).stdout
    shown = windows.type(r"reg query HKCU\Environment /v Path").stdout
    assert re.search(r"REG_EXPAND_SZ +C:\\my tools \S+\\gputui;%NO_SUCH%\\bin\n", shown)


def test_gputui_exe_passes_on_the_questions_of_the_users_ssh(windows, app):
    """No ssh for Windows runs here, so a script starts SSH_ASKPASS as ssh does."""
    script = path_of(parts.HERE / "asking_ssh.py")
    command = app / "runtime/python.exe", script, path_of(app / "gscp.exe")
    prompt = "'a b' & \"%PATH%\\\" ^\n密码: "
    result = succeeded(windows.run_program(*command, env={"QUESTION": prompt}))
    assert json.loads(result.stdout) == [0, f"口令 for {prompt!r}\n"]


def test_a_double_clicked_program_that_fails_keeps_its_window_open(windows, app):
    in_a_new_console = (
        "import subprocess as s, sys; s.call(sys.argv[1:], creationflags=s.CREATE_NO_WINDOW)"
    )
    command = app / "runtime/python.exe", "-c", in_a_new_console, path_of(app / "gscp.exe")
    succeeded(windows.run_program(*command, "--no-such-flag"))  # as a scheduled task, which ends
    with windows.start_program(*command) as process:
        wait_for(lambda: windows.count("cmd.exe"))  # which runs `pause`
        assert process.poll() is None
        windows.run_program("taskkill", "/f", "/im", "cmd.exe")
