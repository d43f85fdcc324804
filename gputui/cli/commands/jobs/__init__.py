"""`gputui jobs [HOST...] [--json]`"""
