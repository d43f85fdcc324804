"""Finds out how a job was started, so that it can be run again."""
