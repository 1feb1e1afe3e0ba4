"""These modules describe the CPU, the GPUs, the commit, and what may spoil a measurement."""
