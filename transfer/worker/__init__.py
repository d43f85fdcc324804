"""The worker process: one paramiko connection that fetches pieces for its parent."""
