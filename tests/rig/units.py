"""systemd on a test server: the real systemctl for the files, and the real manager's plan of a
boot, which `systemd --test` prints without running it."""

import re
import shlex
import uuid

from tests.rig import parts

UNIT = "nvidia-persistenced.service"
VENDOR = f"/usr/lib/systemd/system/{UNIT}"
_DAEMON = "/usr/bin/nvidia-persistenced --user nvpd"
_INSTALLABLE = (
    f"[Service]\nType=forking\nExecStart={_DAEMON}\n[Install]\nWantedBy=multi-user.target\n"
)
_STATIC = "[Unit]\nStopWhenUnneeded=true\n[Service]\nType=forking\nExecStart={} --verbose\n"
_UDEV = f'ACTION=="add", TAG+="systemd", ENV{{SYSTEMD_WANTS}}="{UNIT}"\n'
_RULE = "/usr/lib/udev/rules.d/71-nvidia.rules"
_ENABLE = f"systemctl --no-reload enable {UNIT}"

# The files, and a command to run after they are written.
HOSTS = {
    "ubuntu": ({VENDOR: _STATIC.format(f"{_DAEMON} --no-persistence-mode"), _RULE: _UDEV}, ":"),
    "ubuntu, edited": ({VENDOR: _STATIC.format(_DAEMON), _RULE: _UDEV}, ":"),
    "disabled": ({VENDOR: _INSTALLABLE}, ":"),
    "enabled": ({VENDOR: _INSTALLABLE}, _ENABLE),
    "masked": ({VENDOR: _INSTALLABLE}, f"systemctl --no-reload mask {UNIT}"),
    "no unit": ({}, ":"),
    "no daemon": ({}, ":"),
}


class Systemd:
    def __init__(self, server, kind):
        self._server, self._kind = server, kind
        root = server.share("systemd", parts.systemd())
        folders = ("usr/lib/*-linux-gnu", "lib/*-linux-gnu", "usr/lib/*-linux-gnu/systemd")
        found = (path for folder in folders for path in parts.systemd().glob(folder))
        libraries = ":".join(str(root / path.relative_to(parts.systemd())) for path in found)
        self._real = f"env LD_LIBRARY_PATH={libraries} {root}"
        script = (parts.HERE / "systemctl_standin.sh").read_text()
        server.install("systemctl", f"real='{self._real}/bin/systemctl'\n{script}")
        server.offer_to_root("systemctl")
        if kind != "no daemon":
            turn_on = "exec nvidia-smi -pm 1"
            server.install(
                "nvidia-persistenced",
                f'case "$*" in *--no-persistence-mode*) ;; *) {turn_on};; esac',
            )
            server.offer_to_root("nvidia-persistenced")

    def install(self):
        files, command = HOSTS[self._kind]
        self._server.run("mkdir -p /run/systemd/system /run/units /run/loaded", "root")
        for target in ("multi-user", "basic", "sysinit", "shutdown"):
            self.write(f"/usr/lib/systemd/system/{target}.target", "[Unit]\nDescription=target\n")
        for path, text in files.items():
            self.write(path, text)
        self._server.run(command, "root")
        self._load()
        (self._server.folder / "calls").write_text("")

    def write(self, path, text):
        self._server.run(
            f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}", "root"
        )

    def reboot(self):
        """The cards forget their modes, and then the units of a boot are started."""
        server = self._server
        (server.folder / "boot_id").write_text(f"{uuid.uuid4()}\n")
        count = int(re.search(r"^count (\d+)", (server.folder / "state").read_text(), re.M)[1])
        with (server.folder / "state.changes").open("a") as changes:
            changes.writelines(
                f"gpu{n}.persistence 0\ngpu{n}.compute_mode 0\n" for n in range(count)
            )
        server.run("rm -f /run/units/*", "root")
        for unit in self._load():
            server.run(f"systemctl start {unit}; true", "root")

    def _plan(self, unit):
        # Generators would make units of the machine's own init scripts and mounts.
        manager = f"SYSTEMD_GENERATOR_PATH=/nonexistent {self._real}/lib/systemd/systemd"
        manager += f" --test --system --no-pager --unit={unit}"
        return self._server.run(f"{manager} 2>/dev/null; true", "other")

    def _load(self):
        """Notes each service's command, and returns the services that a boot starts."""
        plan = self._plan("multi-user.target")
        started = re.findall(r"Action: (\S+\.service) -> start", plan)
        assert "multi-user.target -> start" in plan
        assert all("persist" in unit for unit in started), started
        if UNIT not in started:
            plan += self._plan(UNIT)
        for section in plan.split("-> Unit ")[1:]:
            name = section.partition(":")[0]
            if command := re.search(r"-> ExecStart:\s+Command Line: (.*)", section):
                self.write(f"/run/loaded/{name}", command[1])
        by_udev = _RULE in HOSTS[self._kind][0]
        return started + [UNIT] * (by_udev and UNIT not in started)
