"""The shapes in which jobs print their progress. Each module reads one line, and keeps no state."""
