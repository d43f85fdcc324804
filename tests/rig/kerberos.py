"""A Kerberos realm: MIT's KDC on loopback, with one user and one host."""

import contextlib
import socket
import subprocess

from tests.rig import parts
from tests.rig.lab import wait_for

_CONFIG = """[libdefaults]
default_realm = LAB.TEST
default_rcache_name = none:
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
udp_preference_limit = 1
[realms]
LAB.TEST = {{
  kdc = 127.0.0.1:{port}
  kdc_listen = ""
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
[dbmodules]
db_module_dir = {libraries}/krb5/plugins/kdb
[logging]
default = FILE:{folder}/log
"""


@contextlib.contextmanager
def realm(server, folder):
    """Makes `server` a member, and gives the environment of its user, who has a ticket."""
    root = parts.kerberos()
    (libraries,) = root.glob("usr/lib/*-linux-gnu")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = _CONFIG.format(port=port, folder=folder, libraries=libraries)
    for path in (config := folder / "krb5.conf", server.root / "etc/krb5.conf"):
        path.write_text(settings)
    environment = {"KRB5_CONFIG": str(config), "KRB5CCNAME": f"FILE:{folder}/tickets"}
    variables = environment | {"KRB5_KDC_PROFILE": config, "LD_LIBRARY_PATH": libraries}
    env = ["env", *(f"{name}={value}" for name, value in variables.items())]

    parts.run(*env, root / "usr/sbin/kdb5_util", "create", "-s", "-P", "master")
    keytab = folder / "keytab"
    for principal in (server.user, "host/127.0.0.1"):
        for query in (f"addprinc -randkey {principal}", f"ktadd -k {keytab} {principal}"):
            parts.run(*env, root / "usr/sbin/kadmin.local", "-q", query)
    (server.root / "etc/krb5.keytab").write_bytes(keytab.read_bytes())
    with subprocess.Popen([*env, root / "usr/sbin/krb5kdc", "-n"]) as kdc:
        try:
            kinit = [*env, root / "usr/bin/kinit", "-kt", keytab, server.user]
            wait_for(lambda: not subprocess.run(kinit, capture_output=True).returncode)
            yield environment
        finally:
            kdc.terminate()
