"""Measures detections against labelled objects."""
