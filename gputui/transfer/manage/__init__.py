"""What the Files pane does to files besides listing and copying them."""
