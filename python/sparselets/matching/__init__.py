"""Finding every copy of a template, at any angle and scale."""
