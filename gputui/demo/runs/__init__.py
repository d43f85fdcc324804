"""The user's own simulated runs: their pace, what they print, and how they start and end."""
