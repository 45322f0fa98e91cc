"""Ways to learn sparselets. Each method is a function from a Problem to a SparseletBank."""

# Each is the `learn` function of the module of that name.
METHODS = ("response", "coarse-to-fine", "discriminative", "regularized", "reconstructive")
OPTIONS = {"coarse-to-fine": ("n", "loss", "logit_scale", "whitening", "iterations")}
