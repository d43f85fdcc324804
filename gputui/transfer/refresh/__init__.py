"""Finds out what a target already holds, so that `--skip-existing` moves only the rest."""
