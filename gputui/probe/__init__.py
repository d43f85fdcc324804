"""The program that runs on the server: Python 3.6, the standard library and pynvml only.

Its modules are sent over stdin and never touch the server's disk, so they import each other
by relative names.
"""
