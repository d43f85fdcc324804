"""Decides what git would ignore, from git's own files. It needs no git program."""
