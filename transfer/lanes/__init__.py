"""Lanes carry the data: each is one connection, or one pair of them."""
