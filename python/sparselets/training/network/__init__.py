"""Trains filters on the maps of a frozen network."""
