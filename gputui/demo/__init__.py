"""A simulated lab. It needs no server, key, root or network."""
