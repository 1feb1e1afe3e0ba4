"""The asv suite. Each `measure` imports what it needs, as asv loads this for every cell."""

NETWORKS = ("mnist", "olivetti")
DEVICES = ("cpu", "gpu")
PAPER_PRECISIONS = ("float32", "float64")
PRECISIONS = (*PAPER_PRECISIONS, "tf32", "bfloat16")
LAUNCHES = ("plain", "graph")
PHASES = dict.fromkeys(("fp", "bp", "wu", "overall"), "seconds")
