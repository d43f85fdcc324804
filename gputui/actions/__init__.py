"""Changes to a server: Plans, and the one runner that carries them out."""
