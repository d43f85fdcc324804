"""The second transport: the system's `ssh` program logs in, and carries our channels."""
