"""Reads a host from what the user has already: a pasted ssh command, or a session of PuTTY."""
