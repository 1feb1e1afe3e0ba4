"""Whole training jobs around the core: defaults, early stopping and checkpoints."""
