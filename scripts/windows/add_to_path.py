"""What add-gputui-to-path.exe runs. It changes the user's PATH, which needs no administrator.

`setx` would cut the PATH to 1,024 characters.
"""

import ctypes
import os
import sys
import winreg

import console

_ALL_WINDOWS, _SETTING_CHANGED, _UNLESS_HUNG, _TIMEOUT_MS = 0xFFFF, 0x1A, 0x2, 2000


def add(folder: str) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as key:
        try:
            path, kind = winreg.QueryValueEx(key, "Path")
        except FileNotFoundError:
            path, kind = "", winreg.REG_EXPAND_SZ
        # First, so that it comes before an older gputui.
        others = (each for each in path.split(";") if each.rstrip("\\").lower() != folder.lower())
        winreg.SetValueEx(key, "Path", 0, kind, ";".join([folder, *filter(None, others)]))
    ctypes.windll.user32.SendMessageTimeoutW(
        _ALL_WINDOWS, _SETTING_CHANGED, 0, "Environment", _UNLESS_HUNG, _TIMEOUT_MS, None
    )


add(os.path.dirname(os.path.abspath(sys.argv[0])))
sys.stdout.reconfigure(errors="replace")
print("Done. Open a new terminal, and type: gputui")
print("已完成。请打开一个新的终端，输入：gputui")  # noqa: RUF001
console.pause_if_double_clicked()
