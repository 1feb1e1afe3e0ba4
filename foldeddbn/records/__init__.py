"""What `results/` holds: asv's files and our sidecars, and how they are read and merged."""
