"""Trains a scene classifier on HOG parts or on a network, and chooses between them."""
