"""Say what ran and on what, in the paper's Tables I and II and in a paragraph of methods."""

import math
from itertools import groupby
from typing import Any

from ..data import paper
from ..data.published import CITATION, HARDWARE, PLATFORMS, TABLES
from ..records.labels import cpu_name
from . import names, products, wording
from .latest import Latest, Outcome, System
from .section import Section, TableRow
from .templating import filled, markdown, rows_as_csv
from .wording import IN_A_SENTENCE, counted, listed, sentence


def _epochs(latest: Latest, systems: list[System], network: str) -> list[Outcome]:
    """Return the measured rows of this network's table."""
    queries = [(s, q) for s in systems for q in latest.epoch_queries(s, network, "float64")]
    found = [latest.one(benchmark, system, **cell) for system, (benchmark, cell) in queries]
    return [outcome for outcome in found if outcome.measured]


def _settings(network: str, notes: dict[str, Any]) -> dict[str, str]:
    """Return the settings that the run noted, with the paper's for any that it did not."""
    usual = paper.EXPERIMENTS[network]
    sizes = notes.get("sizes", usual.sizes)
    side = math.isqrt(sizes[0])
    kind = "noise" if notes.get("data") == "stand-in" else "grey scale"
    return {
        "Training images": str(notes.get("rows", usual.rows)),
        "Image size": f"{side} × {side}" if side**2 == sizes[0] else f"{sizes[0]} pixels",
        "Image type": f"{kind} in [0, 1]",
        "Layers": "-".join(map(str, sizes)),
        "Learning rate": f"{paper.recipe(usual.batch_size).learning_rate:g}",
        "Batch size": str(notes.get("batch_size", usual.batch_size)),
    }


def _sample_counts(outcomes: list[Outcome]) -> list[float]:
    return [row.sample_count for o in outcomes for row in o.rows.values() if row.sample_count > 0]


def _files(
    name: str, caption: str, rows: list[TableRow], legend: str, **latex: Any
) -> dict[str, bytes]:
    return {
        f"{name}.csv": rows_as_csv(rows),
        f"{name}.md": filled("table.md", rows=rows, legend=f"{caption}. {legend}"),
        f"{name}.tex": filled("table.tex", name=name, caption=caption, legend=legend, **latex),
    }


def table1(latest: Latest) -> Section:
    title = "Table I: the settings that ran"
    by_setting: dict[str, TableRow] = {}
    as_in_paper = True
    for network, table in TABLES.items():
        if epochs := _epochs(latest, latest.systems, network):
            each = [_settings(network, epoch.notes) for epoch in epochs]
            as_in_paper &= all(own == _settings(network, {}) for own in each)
            column = {key: " or ".join(dict.fromkeys(own[key] for own in each)) for key in each[0]}
            column["Epochs timed"] = wording.between(_sample_counts(epochs) or [1], ".0f")
            if all("estimate" in epoch.remarks for epoch in epochs):
                column["Epochs timed"] = "a part of one"
            for setting, text in column.items():
                by_setting.setdefault(setting, {"Setting": setting})[table.title] = text
    if not (rows := list(by_setting.values())):
        return Section("table1", title, "", "", [])
    lead = "The data, the networks, the rate and the batches are the paper's."
    if not as_in_paper:
        lead = "Some of these settings are not the paper's."
    length = paper.recipe(paper.EXPERIMENTS["mnist"].batch_size).epochs
    text = (
        f"Chen et al. timed one run of {length} epochs. Here each epoch starts from the same "
        "weights."
    )
    columns = {name: 0.28 if name == "Setting" else 0.35 for name in rows[0]}
    groups = [("", [list(row.values()) for row in rows])]
    caption = "The data sets and the settings of fine-tuning"
    files = _files("table1", caption, rows, text, columns=columns, groups=groups)
    return Section("table1", title, lead, text, rows, files=files)


def _version(number: int, major: int, minor: int) -> str:
    """Decode a CUDA library's version, which is one number with these place values."""
    return f"{number // major}.{number % major // minor}"


def platforms(system: System) -> dict[str, tuple[str, str, str, str]]:
    """Return the model, memory, software and library of the CPU, and of the GPU if it ran."""
    facts = system.facts
    cores = [counted(int(facts["num_cpu"]), "core")] if "num_cpu" in facts else []
    threads = [counted(facts["threads"], "thread")] if "threads" in facts else []
    known = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy", "numba": "Numba"}
    software = [f"{name} {facts[key]}" for key, name in known.items() if key in facts]
    found = {
        "CPU": (
            " of ".join([*cores, cpu_name(facts, facts.get("core")) or "an unknown CPU"]),
            facts.get("ram", "").replace("GB", " GB"),
            ", ".join(software),
            ", ".join(filter(None, [names.library(facts), *threads])),
        )
    }
    if "gpu" in facts:
        software = [f"CuPy {facts['cupy']}"] if "cupy" in facts else []
        if "cuda_runtime" in facts:
            software.insert(0, f"CUDA {_version(facts['cuda_runtime'], 1000, 10)}")
        library = f"cuBLAS {_version(facts['cublas'], 10000, 100)}" if "cublas" in facts else ""
        memory = facts.get("gpu_memory", "").replace("GB", " GB")
        found["GPU"] = (facts["gpu"], memory, ", ".join(software), library)
    return found


def table2(latest: Latest) -> Section:
    columns = {"Platform": 0.14, "Model": 0.25, "Memory": 0.14, "Software": 0.24, "Library": 0.21}
    sources = {"The paper": {on: (HARDWARE[on], *PLATFORMS[on]) for on in HARDWARE}}
    sources |= {system.name: platforms(system) for system in latest.systems}
    rows: list[TableRow] = [
        dict(zip(("Source", *columns), (source, platform, *values), strict=True))
        for source, own in sources.items()
        for platform, values in own.items()
    ]
    groups = [
        ("Chen et al." if source == "The paper" else source, [list(r.values())[1:] for r in own])
        for source, own in groupby(rows, lambda row: row["Source"])
    ]
    caption = "The platforms of Chen et al., and those of this work"
    files = _files("table2", caption, rows, "", columns=columns, groups=groups)
    first = latest.systems[0]
    models = ", and its GPU is the ".join(model for model, *_ in platforms(first).values())
    lead = "The paper had a {CPU} and a {GPU}. ".format(**HARDWARE)
    lead += sentence(f"{first.in_a_sentence} has {models}")
    return Section("table2", "Table II: the platforms", lead, "", rows, files=files)


def _on_products(curves: list[products.Curve]) -> str:
    sizes = wording.between((row.n for curve in curves for row in curve.rows), ".0f")
    precisions = listed(dict.fromkeys(curve.precision for curve in curves))
    return (
        f"We timed one product of two n × n matrices for n = {sizes} in {precisions}, and counted "
        "2n³ floating-point operations."
    )


def _on_epochs(network: str, epochs: list[Outcome]) -> str:
    ran = _settings(network, epochs[0].notes)
    images = "images of noise" if "stand-in data" in epochs[0].remarks else "images"
    timed = f"{wording.between(_sample_counts(epochs) or [1], '.0f')} whole epochs"
    if "estimate" in epochs[0].remarks:
        timed = "a part of an epoch"
    return (
        f"For {IN_A_SENTENCE[network].replace('faces', 'Olivetti faces')}, we timed {timed} of "
        f"fine-tuning a {ran['Layers']} network in float64, on {ran['Training images']} {images} "
        f"in batches of {ran['Batch size']}."
    )


def _paragraph(latest: Latest, system: System) -> str:
    curves = [curve for curve in products.curves(latest) if curve.system is system]
    epochs = {network: own for network in TABLES if (own := _epochs(latest, [system], network))}
    rows = [row for curve in curves for row in curve.rows]
    rows += [row for own in epochs.values() for epoch in own for row in epoch.rows.values()]
    if not rows:
        return ""
    described = []
    for platform, (model, memory, *software) in platforms(system).items():
        used = ", ".join(filter(None, software))
        described.append(
            f"As the {platform}, we used {model}"
            + (f" with {memory} of memory" if memory else "")
            + (f" ({used})." if used else ".")
        )
    who = "We" if system.own else "We, the foldeddbn project,"
    sentences = [f"{who} repeated the benchmarks of Chen et al. (2014) with foldeddbn.", *described]
    sentences += [_on_products(curves)] if curves else []
    sentences += [_on_epochs(network, own) for network, own in epochs.items()]
    if epochs:
        sentences.append(
            "Each epoch started from the same seeded weights, and updated each weight matrix with "
            "the gradient of its use in the decoder alone."
        )
    spread = wording.spread_in_words(row.sample_count for row in rows if row.sample_count > 0)
    sentences.append(
        "Each computation was checked against a float64 reference before it was timed. We report "
        f"medians, and their spread within one run is {spread}."
    )
    sentences += [f"For some values, {wording.REMARKS[name]}." for name in wording.remarks(rows)]
    if (commits := len({row.commit for row in rows})) > 1:
        sentences.append(f"The values come from {commits} commits of foldeddbn.")
    return " ".join(sentences)


def methods(latest: Latest) -> Section:
    """Write a paragraph for each system in `methods.md`, and show the first on the page."""
    paragraphs = list(filter(None, (_paragraph(latest, system) for system in latest.systems)))
    lead = "This paragraph is filled in from the run, for the methods section of a paper."
    if not paragraphs:
        return Section("methods", "Method", lead, "", [])
    content = "\n\n".join(map(markdown, [*paragraphs, CITATION])) + "\n"
    files = {"methods.md": content.encode()}
    return Section("methods", "Method", lead, paragraphs[0], [], files=files)
