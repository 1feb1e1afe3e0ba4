"""The paper's two data sets, and users' files."""
