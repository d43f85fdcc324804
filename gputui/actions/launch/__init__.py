"""Starts one detached command on a host: `gputui run`, and `n` in the app."""
