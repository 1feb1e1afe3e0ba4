"""The folded DBN: pre-training in `rbm`, and the paper's Algorithm I in `finetuning`."""
