"""A host that the settings name can be a jump host, though ssh does not know that name."""

import pytest

from tests.rig.lab import UNSHARED
from tests.rig.logins import accepted, configure, put_behind
from tests.system.ssh.attempts import run_here


@pytest.mark.parametrize(
    "transport", ["builtin", pytest.param("ssh", marks=pytest.mark.thorough), UNSHARED]
)
def test_each_is_reached_with_its_own_address_and_key(lab, private_home, monkeypatch, transport):
    outer, inner, target = (lab.add(name, key=False) for name in ("a", "b", "c"))
    put_behind(inner, target)
    put_behind(outer, inner)
    key = lab.key.rename(lab.folder / "my 'key'")
    jumps = {"门": (outer, []), "inner": (inner, ["ProxyJump=门"]), "gpu": (target, [])}
    (private_home / "settings.toml").write_text(
        "".join(
            f'[named_hosts."{name}"]\naddress = "me@127.0.0.1:{server.listener.port}"\n'
            f'keys = ["{key}"]\noptions = {options}\n'
            for name, (server, options) in jumps.items()
        )
    )
    configure(lab, "Host 门 inner gpu\nHostName 127.0.0.1\nPort 1")  # if ssh got a name, no DNS
    lab.use(transport, monkeypatch)
    result = run_here(lab, "status", "gpu", "-J", "inner")
    assert result.returncode == 0, result.stderr
    assert [accepted(server) for server in (outer, inner, target)] == [1, 1, 1]
