"""Deletes files and trees: first counts them, then deletes exactly what was counted."""
