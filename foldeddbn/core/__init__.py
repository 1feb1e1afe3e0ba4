"""This package holds the mathematics. Start at `rbm.py` and `finetuning.py`."""
