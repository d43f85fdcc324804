"""Reaching a host: ssh config, host keys and login. It gives a Shell, and a Route."""
