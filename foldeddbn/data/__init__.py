"""This package loads the paper's two data sets, and reads users' files."""
