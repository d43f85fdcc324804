from tests.support.ssh_fixtures import agent, either_parser, rsa_key  # noqa: F401
