"""Files of other programs: foreign models, downloads and video."""
