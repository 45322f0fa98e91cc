"""Compresses a scene classifier."""
