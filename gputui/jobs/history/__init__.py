"""Remembers my runs across restarts of gputui, and finds out what became of them."""
