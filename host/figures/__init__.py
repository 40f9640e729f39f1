"""The result figures of both papers, redrawn from this project's code."""
