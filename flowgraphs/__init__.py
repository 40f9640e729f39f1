"""Blocks wired to a simulated channel or a radio."""
