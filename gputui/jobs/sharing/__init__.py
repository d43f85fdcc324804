"""Measures whether it pays for the user's runs to share a GPU."""
