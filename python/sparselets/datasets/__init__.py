"""Data sets of boxes: a reader for each format, and the lists of images that scenes use."""
