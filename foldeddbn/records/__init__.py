"""This package reads and writes `results/`, which holds asv's files and our sidecars."""
