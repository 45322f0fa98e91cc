"""Compresses a detector."""
