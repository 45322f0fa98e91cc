"""Trains detectors from boxes: mixtures of roots and parts, by latent SVM."""
