"""Builds gputui for Windows, as a zip that needs no Python, git or administrator.

It runs on Linux and needs micromamba. Python comes from conda-forge and the libraries from pip,
each through the mirror that you have configured.

Usage: windows_zip.py [FOLDER]. The default folder is dist.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TEMPLATES = ROOT / "scripts/windows"
PYTHON = "3.12"
PYTHON_STEM = "python" + PYTHON.replace(".", "")

# The files to take from each conda package. Windows 10 has the rest of the C runtime itself.
CONDA_FILES = {
    "python": r"python(\.exe|3\d*\.dll)|DLLs/.*\.pyd|Lib/.*\.py",
    "vc14_runtime": r"vcruntime140(_1)?\.dll",
    **dict.fromkeys(
        ("bzip2", "libexpat", "libffi", "liblzma", "libzlib", "openssl"), r"Library/bin/.*\.dll"
    ),
}
# Python does without _wmi, whose queries can stall its start.
UNUSED = re.compile(
    r"DLLs/(_test|_ctypes_test|xx|_tkinter|_sqlite3|_msi|_wmi)"
    r"|Lib/(test|idlelib|tkinter|turtle|sqlite3|msilib|ensurepip|venv|lib2to3|pydoc_data)"
)
# What pip adds. These files name paths of the machine that builds.
FROM_PIP = ("bin", "RECORD", "direct_url.json")
PROGRAMS = {
    "gputui.exe": "gputui_main.py",
    "gscp.exe": "gputui_main.py",
    "add-gputui-to-path.exe": "add_to_path.py",
}


def run(*command: object) -> None:
    if subprocess.call(list(map(str, command))):
        sys.exit(f"{Path(str(command[0])).name} failed; its own message is above.")


def conda_environment(prefix: Path, *arguments: str) -> Path:
    create = ("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge")
    run(*create, f"python={PYTHON}", *arguments)
    return prefix


def pip_install(python: Path, target: Path, requirement: object) -> None:
    quietly = ("-q", "--no-compile", "--root-user-action=ignore", "--disable-pip-version-check")
    for_windows = ("--platform", "win_amd64", "--only-binary=:all:", "--no-warn-conflicts")
    run(python, "-Im", "pip", "install", *quietly, *for_windows, "--target", target, requirement)


def compile_all(python: Path, folder: Path, *options: str) -> None:
    """Unpacking changes the files' times, so the bytecode must not depend on them."""
    mode = ("--invalidation-mode", "unchecked-hash")
    run(python, "-Im", "compileall", "-q", *mode, "-s", folder, *options, folder)


def add_python(windows: Path, python: Path, app: Path, scratch: Path) -> None:
    """Adds Python and its licences. The standard library is one file, which unpacks quickly."""
    runtime, library = app / "runtime", scratch / "Lib"
    records = (json.loads(path.read_bytes()) for path in windows.glob("conda-meta/*.json"))
    packages = {record["name"]: record for record in records}
    for name, wanted in CONDA_FILES.items():
        # From the package itself, because installing writes this machine's paths into some files.
        package = Path(packages[name]["link"]["source"])
        for file in packages[name]["files"]:
            if re.fullmatch(wanted, file) and not UNUSED.match(file):
                target = scratch / file if file.endswith(".py") else runtime / Path(file).name
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(package / file, target)
        licences = app / "licenses" / f"{name}-{packages[name]['version']}"
        shutil.copytree(package / "info/licenses", licences)
    compile_all(python, library, "-b")
    with zipfile.ZipFile(runtime / f"{PYTHON_STEM}.zip", "w") as archive:
        for path in sorted(library.rglob("*.pyc")):
            archive.write(path, path.relative_to(library))
    # With this file, Python ignores PYTHONHOME, PYTHONPATH and the registry.
    (runtime / f"{PYTHON_STEM}._pth").write_text(f"{PYTHON_STEM}.zip\n.\npackages\n")


def add_packages(python: Path, app: Path, scratch: Path) -> None:
    """Adds gputui and its libraries. They keep their sources, some of which run on the servers."""
    installed, packages = scratch / "packages", app / "runtime/packages"
    pip_install(python, installed, ROOT)
    for info in installed.glob("*.dist-info"):
        if not info.name.startswith("gputui-"):
            add_licences(info, app)
        # The headers are all that programs read. The rest is the package's page on a registry.
        headers = re.split(rb"\r?\n\r?\n", (info / "METADATA").read_bytes())[0]
        (info / "METADATA").write_bytes(headers + b"\n")

    def from_pip(folder: str, names: list[str]) -> tuple[str, ...]:
        return FROM_PIP if Path(folder) == installed or folder.endswith(".dist-info") else ()

    shutil.copytree(installed, packages, ignore=from_pip)
    compile_all(python, packages)


def add_licences(info: Path, app: Path) -> None:
    folder = app / "licenses" / info.stem
    folder.mkdir()
    for path in info.rglob("*"):
        if path.is_file() and re.match("LICEN[CS]E|COPY|NOTICE|AUTHORS", path.name):
            shutil.copyfile(path, folder / path.name)
    if info.name.startswith("nvidia_ml_py-"):  # its licence is only at the head of its source
        source = (info.parent / "pynvml.py").read_text("utf-8")
        (folder / "LICENSE").write_text(source.partition("\n\n")[0] + "\n", "utf-8")
    if not any(folder.iterdir()):
        sys.exit(f"{info.stem} comes with no licence file, so it cannot be passed on.")


def add_programs(python: Path, app: Path, scratch: Path) -> None:
    """Each program is distlib's launcher, the path of the interpreter, and a zip that it runs."""
    pip_install(python, tools := scratch / "tools", "distlib>=0.3.9,<1")
    add_licences(next(tools.glob("distlib-*.dist-info")), app)
    head = (tools / "distlib/t64.exe").read_bytes() + b"#!<launcher_dir>\\runtime\\python.exe\r\n"
    for name, source in PROGRAMS.items():
        with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
            archive.write(TEMPLATES / source, "__main__.py")
            archive.write(TEMPLATES / "console.py", "console.py")
        (app / name).write_bytes(head + code.getvalue())


def build(output: Path, scratch: Path) -> Path:
    app = scratch / "zip/gputui"
    windows = conda_environment(scratch / "windows", "--platform", "win-64")
    # Bytecode and wheels are for one version of Python, so that version must run here too.
    python = conda_environment(scratch / "native", "pip") / "bin/python"
    add_python(windows, python, app, scratch)
    add_packages(python, app, scratch)
    add_programs(python, app, scratch)
    readme = (TEMPLATES / "README.txt").read_text("utf-8")
    (app / "README.txt").write_text(readme, "utf-8-sig", newline="\r\n")  # for an older Notepad
    release = next(app.glob("runtime/packages/gputui-*.dist-info")).stem
    return Path(shutil.make_archive(str(output / f"{release}-windows"), "zip", app.parent))


def main() -> None:
    if len(sys.argv) > 2 or sys.argv[-1].startswith("-"):
        sys.exit(__doc__)
    if os.name == "nt" or not shutil.which("micromamba"):
        sys.exit("Build the zip on Linux, with micromamba on the PATH.")
    output = Path(sys.argv[1]).resolve() if sys.argv[1:] else ROOT / "dist"
    with tempfile.TemporaryDirectory() as scratch:
        archive = build(output, Path(scratch))
    print(f"{archive} ({archive.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
