"""Reads how far a run has come from its output. It does no I/O."""
