"""gputui. Its interface is the command line; `__version__` is its only public Python name."""

__all__ = ["__version__"]
__version__ = "0.1.0"
