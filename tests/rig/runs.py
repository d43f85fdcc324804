"""Jobs that print their steps at a scripted pace, on a test server.

pid = runs.start(server, "a", step_s=0.23)     # `python3 trainer.py a …`, into ~/a.log
runs.put_on_gpus(server, [pid], [])            # two GPUs; the job is on the first
runs.set_pace(server, "a", 0.69)
"""

import asyncio
import importlib.util
import shlex
import shutil
import time
from pathlib import Path

from tests.rig import parts
from tests.rig.gpus import GIB, fake_gpu
from tests.rig.lab import wait_for


def command(server, name="a", step_s=0.1, *, steps=100_000, epochs=1, tqdm=False, status=0):
    """The command of a trainer, to be run in the server's home. It puts its files there."""
    if not (server.home / "trainer.py").exists():
        shutil.copy(parts.HERE / "trainer.py", server.home)
    if tqdm and not (server.home / "tqdm").exists():
        shutil.copytree(Path(importlib.util.find_spec("tqdm").origin).parent, server.home / "tqdm")
    (server.home / f"{name}.pid").unlink(missing_ok=True)
    options = f"--step-s {step_s} --steps {steps} --epochs {epochs} --status {status}"
    return f"python3 trainer.py {name} {options}" + " --tqdm" * tqdm


def pid_of(server, name="a"):
    """Waits for the trainer of this name to start."""
    path = server.home / f"{name}.pid"
    return int(wait_for(lambda: path.exists() and path.read_text()))


def start(server, name="a", step_s=0.1, *, output=None, **options):
    """Starts a trainer, and returns its pid. `output` replaces the redirection to NAME.log."""
    server.start(f"{command(server, name, step_s, **options)} {output or f'>{name}.log 2>&1'}")
    return pid_of(server, name)


def start_flood(server):
    """Starts a job whose log grows by 100 MB a second, and returns its pid.

    All but the last kilobytes of each 10 MB are a hole, which spares the disk.
    """
    script = (
        "import itertools, os, time\n"
        "for step in itertools.count(1):\n"
        "    os.lseek(1, 10**7, os.SEEK_CUR)\n"
        "    os.write(1, b'noise \\xff\\n' * 8000 + b'step %d/100000\\n' % step)\n"
        "    time.sleep(0.1)"
    )
    return server.start(f"python3 -c {shlex.quote(script)} >flood.log 2>&1")


def set_pace(server, name, step_s):
    (server.home / f"{name}.pace").write_text(str(step_s))


def tmux(server, *arguments):
    """Runs a command of the user's tmux. The server needs `tmux=True`."""
    return server.run(f"cd; LC_ALL=C.UTF-8 SHELL=/bin/sh tmux -u {shlex.join(arguments)}")


def new_pane(server, program="exec sh"):
    """Starts a tmux session with this program, or else with a shell. Returns its pane's id."""
    options = "-d", "-x", "100", "-y", "24", "-P", "-F", "#{pane_id}"
    return tmux(server, "new-session", *options, program).strip()


def put_on_gpus(server, *pids_by_gpu, **fields):
    """Has the driver list these jobs. Each argument is the list of pids on one GPU."""
    server.set_gpus(
        [
            fake_gpu(compute=[(pid, GIB) for pid in pids], used=GIB * len(pids), **fields)
            for pids in pids_by_gpu
        ]
    )


async def until_runs(fleet, condition, host="lab9"):
    """Asks for fresh samples until `condition` holds for the runs, and returns those."""
    deadline = time.monotonic() + 30
    while (runs := (await fleet.fresh_sample(host)).runs) is None or not condition(runs):
        assert time.monotonic() < deadline, f"the runs stayed {runs}"
        await asyncio.sleep(0.1)
    return runs


def mount_disk(server, folder):
    """Mounts a disk that holds one `train.log`. Returns a function that makes it hang, or go on."""
    shutil.copy(parts.HERE / "fuse_disk.py", server.home)
    options = "fd=3,rootmode=40000,user_id=0,group_id=0,allow_other"
    mount = (
        f"mkdir -p {folder}; exec 3<>/dev/fuse; /bin/mount -i -n -t fuse -o {options} nas {folder}"
    )
    server.start("python3 /home/me/fuse_disk.py /tmp/hang", "root", "/", before=mount)
    if f" {folder} fuse" not in server.run("cat /proc/mounts"):
        parts.give_up("no FUSE")

    def hang(is_hung):
        server.run("touch /tmp/hang" if is_hung else f"rm /tmp/hang; stat {folder}", "root")

    return hang
