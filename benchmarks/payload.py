"""Makes the data and checks its copies. It runs on the server too, so it keeps to Python 3.6."""

import hashlib
import os
import random
import shutil
import sys
import time

SMALL_BYTES = (2_000, 30_000)
FILES_IN_A_FOLDER = 200
_CHUNK_BYTES = 1 << 20
_MIN_SOURCE_BYTES = 8 << 20  # beyond the reach of any tool's compression


def layout(files, total_bytes):
    """Each file's path and size. With no total they are small files, the same in every run."""
    sizes = random.Random(0)
    for number in range(files):
        if total_bytes is None:
            folder = number // FILES_IN_A_FOLDER
            yield f"data/d{folder:04}/f{number:06}", sizes.randint(*SMALL_BYTES)
        else:
            yield "data" if files == 1 else f"data/f{number:06}", total_bytes // files


def make(folder, files, total_bytes):
    for name, size in layout(files, total_bytes):
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            for offset in range(0, size, _CHUNK_BYTES):
                file.write(os.urandom(min(_CHUNK_BYTES, size - offset)))


def _paths(folder):
    return sorted(
        os.path.join(above, name) for above, _, names in os.walk(folder) for name in names
    )


def age(folder):
    """Makes the files an hour old, so that a copy that is changed now has another time."""
    an_hour_ago = time.time() - 3600
    for path in _paths(folder):
        os.utime(path, (an_hour_ago, an_hour_ago))


def outdate(folder, missing, appended_bytes):
    """Removes `missing` evenly spread files of a copy, or cuts the end off each of its files."""
    paths = _paths(folder)
    for number in range(missing):
        os.remove(paths[number * len(paths) // missing])
    for path in paths if appended_bytes else ():
        os.truncate(path, os.path.getsize(path) - appended_bytes)


def _source_code(wanted_bytes):
    """Real C headers and Python modules of this machine, each different file once."""
    texts, count = {}, 0
    for top in ("/usr/include", os.path.dirname(os.__file__)):
        for parent, folders, names in os.walk(top):
            folders.sort()
            for path in (os.path.join(parent, name) for name in sorted(names)):
                if (
                    path.endswith((".h", ".py"))
                    and os.access(path, os.R_OK)
                    and count < wanted_bytes
                ):
                    with open(path, "rb") as file:
                        text = file.read()
                    count += 0 if text in texts else len(text)
                    texts[text] = None
    if count < min(wanted_bytes, _MIN_SOURCE_BYTES):
        sys.exit("this machine has too little source code")
    return b"".join(texts)


def fill_with_source_code(folder, files, total_bytes):
    """Overwrites what `make` has made. The text starts again only when all of it has been used."""
    sizes = list(layout(files, total_bytes))
    text, position = _source_code(sum(size for _, size in sizes)), 0
    for name, size in sizes:
        with open(os.path.join(folder, name), "wb") as file:
            while file.tell() < size:
                position += file.write(text[position : position + size - file.tell()])
                position %= len(text)


def fingerprint(folder):
    """One SHA-256 of the paths and contents of all files."""
    whole = hashlib.sha256()
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for name in sorted(names):
            path, contents = os.path.join(parent, name), hashlib.sha256()
            with open(path, "rb") as file:
                for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""):
                    contents.update(chunk)
            whole.update(os.fsencode(os.path.relpath(path, folder).replace(os.sep, "/")))
            whole.update(b"\0" + contents.digest())
    return whole.hexdigest()


def empty(folder):
    if os.path.exists(folder):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.exists(folder):  # a tool that was cut off may still be writing
        time.sleep(2)
        shutil.rmtree(folder)
    os.mkdir(folder)
