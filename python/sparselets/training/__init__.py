"""Trains detectors from boxes. The modules here serve any trainer; each trainer has a folder."""
