from tests.support.ssh_fixtures import agent, either_parser, newest_ssh, rsa_key  # noqa: F401
