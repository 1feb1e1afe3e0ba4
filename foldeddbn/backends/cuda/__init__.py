"""This package is the back end for NVIDIA GPUs."""
