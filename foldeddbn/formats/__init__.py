"""This package reads and writes model files, in our format (`npz`) and in Hinton's (`hinton`)."""

from typing import Any

Model = dict[str, Any]  # A model holds the fields of a `Network`, such as its weights and biases.
