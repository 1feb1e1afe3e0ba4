"""Checked, warmed-up measurements of the code that users train with."""
