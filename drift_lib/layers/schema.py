"""What a profile says of the pipeline: volume, and the shares of rows that are null, repeated, new or out of range.

None of these is a hard rule, since real data breaks them all on normal days. The judge weighs each against its history.
"""

from collections.abc import Iterator

import numpy as np

from drift_lib.model import MIN_ROWS, ROW_COUNT, Measurement
from drift_lib.profile.bins import FIRST_ORDERED, MISSING, UNSEEN, NumberBins
from drift_lib.profile.layout import segment_name
from drift_lib.profile.profile import ABSENT, Profile, WindowProfile
from drift_lib.profile.reference import Reference, fingerprint


def row_count(rows: int) -> Measurement:
    return Measurement(ROW_COUNT, None, ROW_COUNT, "rows", rows, rows=1)


def volume(profile: WindowProfile, snapshot: bool = False) -> list[Measurement]:
    if profile.late:
        note = {"note": "The source did not call this window complete in time."}
        return [
            Measurement(ROW_COUNT, None, "row_count", "rows", profile.rows, "insufficient"),
            Measurement(ROW_COUNT, None, "late", "flag", 1, "critical", detail=note),
        ]
    found = [row_count(profile.volume)]
    if profile.undated:
        note = {"note": "Rows of the source whose timestamp is null or unreadable are in no window."}
        found.append(Measurement(ROW_COUNT, None, "undated_rows", "rows", profile.undated, detail=note))
    if snapshot and profile.rows >= MIN_ROWS:
        contents = [(part.fine, part.sums.astype(np.float32)) for part in profile.parts]
        found.append(Measurement(ROW_COUNT, None, "stale_copy", "flag", 0, detail={"digest": fingerprint(contents)}))
    return found


def shares(reference: Reference, profile: Profile, own: bool = False) -> list[Measurement]:
    """`own`: the profile is of one of the reference's own windows, to which nothing in it is new."""
    if not profile.rows:
        return []
    weighed = profile.rows if profile.rows >= MIN_ROWS else None
    return [
        Measurement(subject, None, metric, "share", count / profile.rows, "ok", weighed, None, usual, detail)
        for subject, metric, count, usual, detail in _counts(reference, profile, own)
    ]


def _counts(
    reference: Reference, profile: Profile, own: bool
) -> Iterator[tuple[str, str, float, float | None, dict | None]]:
    layout = reference.layout
    now, was = layout.coarsen(profile.fine).tolist(), reference.counts[0].tolist()
    for place, (name, bins) in enumerate(layout.bins.items()):
        if profile.types.get(name) == [ABSENT]:
            continue
        where, column = layout.coarse[name], reference.columns[name]
        nulls, rows = where.start + MISSING, max(sum(was[where]), 1)
        unreadable = int(profile.unreadable[place])
        yield name, "null_share", now[nulls] - unreadable, (was[nulls] - column.unreadable) / rows, None
        if isinstance(bins, NumberBins):
            below, above = where.start + FIRST_ORDERED, where.stop - 1
            infinite = {"infinite": int(profile.infinite[place])} if profile.infinite[place] else None
            # A new row lies outside the range of n others two times in n + 1.
            outside = now[below] + now[above] + own * profile.rows * 2 / (rows + 1)
            yield (
                name,
                "out_of_range_share",
                min(outside, profile.rows),
                (was[below] + was[above] + 2) / (rows + 2),
                infinite,
            )
            yield (
                name,
                "unreadable_share",
                unreadable,
                column.unreadable / rows,
                {"rows": unreadable} if unreadable else None,
            )
            if bins.continuous and profile.extremes is not None:
                for side, metric in enumerate(("at_minimum_share", "at_maximum_share")):
                    yield name, metric, float(profile.extremes[1, side, place]), None, None
        else:
            novelty = bins.novelty * (1 - was[nulls] / rows)
            unseen = int(profile.fine[layout.fine[name].start + UNSEEN]) + own * novelty * profile.rows
            named = {value: count / profile.rows for value, count in profile.new_values.get(name, {}).items()}
            usual = novelty + int(column.fine[UNSEEN]) / rows
            yield name, "new_category_share", min(unseen, profile.rows), usual, {"values": named} if named else None
    if layout.outputs and isinstance(layout.outputs.threshold, str) and layout.outputs.threshold not in layout.bins:
        yield layout.outputs.threshold, "unreadable_share", profile.bad_thresholds, 0.0, None
    if profile.repeated_ids is not None:
        yield "+".join(layout.ids), "repeated_id_share", profile.repeated_ids * profile.rows, None, None
    if profile.sample and layout.features:
        weights = profile.sample.weights
        yield ROW_COUNT, "twin_row_share", weights[weights % 2 == 0].sum() / weights.sum() * profile.rows, None, None


def notes(reference: Reference, profile: Profile, known: set[str]) -> list[Measurement]:
    """What is worth knowing and raises no status. `known` are columns that have some other role."""
    found = left_out(reference)
    added = set(profile.others) - known - {*reference.others, *reference.types, *reference.left_out}
    found += [_note(name, "new_column", "The reference does not have this column.") for name in sorted(added)[:50]]
    column = str(reference.layout.version_column)
    for version, rows in sorted(profile.versions.items()):
        new = reference.model_version is None and version not in reference.model_versions
        segment = None if reference.model_version else segment_name(column, version)
        detail = {"version": version, "unstaged": new}
        found.append(Measurement(column, segment, "version_rows", "rows", rows, detail=detail))
    return found


def left_out(reference: Reference) -> list[Measurement]:
    return [_note(name, "left_out", f"Left out of drift: {why}.") for name, why in reference.left_out.items()]


def _note(subject: str, metric: str, text: str) -> Measurement:
    return Measurement(subject, None, metric, "note", None, detail={"note": text})
