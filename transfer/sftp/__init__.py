"""SFTP version 3, over any byte stream."""
