"""The Textual app. It draws state and raises intents; it decides nothing."""
