"""A setting that only ssh can follow, on a machine that has no ssh."""

from tests.rig.lab import only_complaint


def test_the_login_is_tried_and_a_refusal_names_the_setting(lab):
    lab.add("with-key")
    lab.add("token-only", key=False)
    options = {"env": {"PATH": ""}}
    token = "-o", "PKCS11Provider=/lib/token.so"
    assert lab.gputui("status", "with-key", *token, **options).returncode == 0
    complaint = only_complaint(lab.gputui("cp", "token-only:f", ".", *token, **options))
    assert "PKCS11Provider works only through OpenSSH's ssh" in complaint
