"""This machine: its CPU and cards, the commit it runs, and what may spoil a measurement."""
