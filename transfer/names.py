"""Which names from a server may be used on this machine."""

import os
import re
import sys
import unicodedata

_WINDOWS_CHARACTERS = re.compile(r'[<>:"\\|?*\x00-\x1f\ud800-\udfff]|[. ]\Z')
_WINDOWS_DEVICES = re.compile(
    r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[1-9¹²³]) *(\.|\Z)", re.I
)


def is_usable(name: str, platform: str = sys.platform) -> bool:
    """Whether the name means one ordinary entry directly inside its folder."""
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        return False
    if platform == "win32":
        return not (_WINDOWS_CHARACTERS.search(name) or _WINDOWS_DEVICES.match(name))
    try:
        os.fsencode(name)
    except UnicodeError:  # a locale such as GBK lacks many characters
        return False
    return True


def identity(name: str, platform: str = sys.platform) -> str:
    """Equal for names that the platform's usual file system takes for the same file."""
    if platform == "darwin":
        name = unicodedata.normalize("NFC", name)
    return name.casefold() if platform in ("win32", "darwin") else name
