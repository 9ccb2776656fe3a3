"""What an edit of the monitor file means for a reference that was fitted before it."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from drift_lib.config import MonitorConfig
from drift_lib.profile.reference import Reference


@dataclass
class Edit:
    notes: list[str] = field(default_factory=list)  # what will happen, for people. Empty: nothing will
    afresh: bool = False  # every subject is fitted again
    regridded: bool = False  # windows are cut elsewhere
    refit: set[str] = field(default_factory=set)
    reads_rows: bool = False


def shaping(config: MonitorConfig) -> dict[str, Any]:
    """The keys that shape a reference, as JSON. A file counts by its name, so a monitor's folder can move."""
    reference = config.reference.model_dump(mode="json", exclude_defaults=True)
    if config.reference.source and config.reference.source.path:
        reference["source"]["path"] = PurePath(config.reference.source.path).name
    model = config.model
    return {
        "grid": [config.window, config.timezone],
        "reference": [config.timestamp, reference],
        "features": None if config.features is None else sorted(config.features),
        "roles": sorted(config.roles),
        "categorical": sorted(config.categorical),
        "bins": {name: list(edges) for name, edges in config.bins.items()},
        "segments": sorted(config.segments),
        "id": list(config.id),
        "outputs": model and [model.task, model.outputs, model.threshold],
        "version": config.version_column,
        "layers": sorted(set(config.active_layers) - {"univariate", "performance"}),
    }


def edit_of(config: MonitorConfig, reference: Reference) -> Edit:
    old, new = reference.settings, shaping(config)
    changed = {key for key in new if old[key] != new[key]}
    if "grid" in changed:
        return Edit(["The windows are cut differently, so everything is fitted again."], True, True, reads_rows=True)
    if "reference" in changed and reference.model_version is None:
        return Edit(["The reference has changed, so everything is fitted again."], afresh=True, reads_rows=True)
    edit = Edit()

    def note(text: str, names: set[str], reads_rows: bool = True) -> None:
        if names:
            edit.notes.append(f"{text}: {', '.join(sorted(names))}.")
            edit.reads_rows |= reads_rows

    had = {*reference.layout.features, *reference.left_out}
    if config.features is not None and "features" in changed:
        note("Fits the new features", set(config.features) - had)
        note("Stops measuring, and keeps the history of", had - set(config.features), reads_rows=False)
    elif config.features is None and changed & {"features", "roles"}:
        note("Takes as features all columns but", set(new["roles"]))
    edit.refit = set(old["categorical"]) ^ set(new["categorical"])
    edit.refit |= {name for name in {*old["bins"], *new["bins"]} if old["bins"].get(name) != new["bins"].get(name)}
    edit.refit |= set(config.model.outputs) if config.model and "outputs" in changed else set()
    note("Fits again, on new bins", edit.refit)
    note("Fits the new segments", set(new["segments"]) - set(old["segments"]))
    note("Stops measuring the segments", set(old["segments"]) - set(new["segments"]), reads_rows=False)
    note("Learns the usual range of the layers", set(new["layers"]) - set(old["layers"]))
    note("Reads the reference's rows again, for", changed & {"id", "version", *(() if config.model else ["outputs"])})
    return edit
