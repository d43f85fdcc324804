"""The helper: a small Python program that moves many files per request, sent over stdin."""
