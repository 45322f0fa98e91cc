"""Compresses a bank of filters."""
