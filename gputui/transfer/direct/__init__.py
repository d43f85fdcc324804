"""Copies from one server straight to another, for -R. The client still decides everything."""
