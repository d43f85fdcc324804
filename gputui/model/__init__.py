"""Frozen data that everything shares. Unknown is None, never zero. No I/O."""
