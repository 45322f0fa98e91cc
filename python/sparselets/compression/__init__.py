"""Turns a model's filters into sparselets: one file for each kind of model."""
