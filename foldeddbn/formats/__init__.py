"""Model files, as plain arrays in and out. `npz` is our format, and `hinton` that of his code."""

from typing import Any

Model = dict[str, Any]  # the fields of a `Network`: weights, biases, scaling and so on
