"""Trains mixtures of HOG windows, with or without parts, by latent SVM."""
