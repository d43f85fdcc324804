"""A host whose key is revoked is refused exactly when ssh refuses it."""

import pytest

from gputui.model.errors import GputuiError
from gputui.ssh.command import Command
from gputui.transfer.types.failure import FailureReason, TransferError
from tests.rig.lab import only_complaint
from tests.rig.logins import accepted, certify_host, configure, put_behind, write_krl
from tests.rig.server import make_key, public_key
from tests.system.ssh.attempts import login_error, ssh_gets_in


@pytest.fixture
def revoked(lab):
    configure(lab, f"RevokedHostKeys {lab.folder}/revoked")
    return lab.folder / "revoked"


async def assert_refused(lab, words="revoked"):
    log = lab.servers["lab9"].log()
    assert words in await login_error(lab)
    assert not ssh_gets_in(lab)
    assert lab.servers["lab9"].log().count("userauth-request") == log.count("userauth-request")


async def assert_let_in(lab):
    assert (await login_error(lab), ssh_gets_in(lab)) == ("", True)


@pytest.mark.parametrize("form", ["text", "key", "sha1", "sha256"])
async def test_a_listed_key_is_refused_and_no_other(lab, revoked, either_parser, form):
    def revoke(key):
        if form == "text":
            revoked.write_text(f"# stolen\n\n  {public_key(key)} 被盗\r\n")
        else:
            write_krl(revoked, f"{form}: {public_key(key)}")

    server = lab.add()
    revoke(lab.key)
    await assert_let_in(lab)
    revoke(server.host_keys[0])
    await assert_refused(lab, f"revoked in {revoked}")


def test_a_revoked_key_is_not_accepted_as_a_new_one_and_nothing_is_copied(lab, revoked, tmp_path):
    server = lab.add(known=False)
    (server.home / "a").write_text("data")
    revoked.write_text(public_key(server.host_keys[0]))
    result = lab.gputui("cp", "-o", "StrictHostKeyChecking=no", "lab9:a", tmp_path)
    assert "revoked" in only_complaint(result)
    assert (lab.known_hosts.read_text(), list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize("trusted_by", ["its CA", "its key"])
async def test_a_certificate_is_revoked_in_each_way(lab, revoked, trusted_by):
    server, authority = lab.add(known=trusted_by == "its key"), make_key(lab.folder / "ca")
    certificate = certify_host(server, authority, "-z", "7")
    if trusted_by == "its CA":
        lab.known_hosts.write_text(f"@cert-authority * {public_key(authority)}\n")
    write_krl(revoked, "serial: 8", "-s", f"{authority}.pub")
    await assert_let_in(lab)
    for specification in ("serial: 7", "id: the-host", f"key: {public_key(authority)}"):
        write_krl(revoked, specification, "-s", f"{authority}.pub")
        await assert_refused(lab)
    known = lab.known_hosts.read_text()
    for line in (public_key(authority), public_key(server.host_keys[0]), certificate.read_text()):
        revoked.write_text(line)
        await assert_refused(lab)
        revoked.write_text("")
        lab.known_hosts.write_text(f"{known}@revoked * {line}\n")
        await assert_refused(lab)
        lab.known_hosts.write_text(known)


@pytest.mark.parametrize("fault", ["missing", "folder", "junk", "cut key", "cut KRL", "odd KRL"])
async def test_a_list_that_cannot_be_read_refuses_every_host(lab, revoked, fault):
    lab.add()
    write_krl(krl := lab.folder / "krl", public_key(lab.key))
    contents = {
        "junk": f"{public_key(lab.key)}\nlab9 {public_key(lab.key)}\n".encode(),
        "cut key": public_key(lab.key)[:-8].encode(),
        "cut KRL": krl.read_bytes()[:-3],
        "odd KRL": krl.read_bytes() + b"\x63" + bytes(4),
    }
    if fault == "folder":
        revoked.mkdir()
    elif fault != "missing":
        revoked.write_bytes(contents[fault])
    await assert_refused(lab, f"Cannot read the revoked host keys in {revoked}")


async def test_a_revoked_jump_host_is_refused(isolated_lab, revoked):
    lab = isolated_lab
    put_behind(gate := lab.add("gate"), lab.add())
    configure(lab, "Host lab9\nProxyJump gate")
    revoked.write_text(public_key(gate.host_keys[0]))
    await assert_refused(lab, "At the jump host gate: The host key cannot be trusted")
    assert accepted(gate) == 0


async def test_a_key_revoked_after_the_login_gets_no_worker_and_no_spare_login(lab, revoked):
    server = lab.add(sshd=["MaxSessions 1"])
    revoked.touch()
    route = await (link := lab.link()).route()
    await route.open_stream(None, lambda data: None, lambda: None)
    assert route.may_log_in(ignore_login_limit=True)
    revoked.write_text(public_key(server.host_keys[0]))
    assert not route.may_log_in(ignore_login_limit=True)
    with pytest.raises(TransferError) as refusal:  # nor is another server told to trust it
        await route.destination()
    assert refusal.value.failure.reason is FailureReason.LOGIN_REFUSED
    with pytest.raises(GputuiError, match="revoked"):
        await link.run(Command(("true",)))
    await link.close()
    assert accepted(server) == 1
