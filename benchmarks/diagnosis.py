"""Score the diagnosis: `python benchmarks/diagnosis.py [--seed N] [--real DATA] [INCIDENT ...]`.

Each planted incident of the trials is run live, window by window, with the labels that had come by then.
With `--real`, pipeline faults are planted in the real streams of that folder instead.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).with_name("trials")))
import real
import streams

from drift_lib import Monitor
from drift_lib.series import VOLUME, Subject

# What a person who knew the planted cause would call each.
KINDS = dict.fromkeys(streams.INCIDENTS, "covariate_drift")
del KINDS["creep"]  # which only warns
KINDS |= dict.fromkeys(("nulls", "cents_for_dollars", "bad_deploy", "half_the_rows"), "pipeline_fault")
KINDS |= {"fraud_tripled": "prior_shift", "concept": "concept_drift"}
DAY = pd.Timedelta(days=1)


def monitor_of(folder: Path, rows: pd.DataFrame, start: pd.Timestamp, **settings: object) -> Monitor:
    rows.to_parquet(folder / "rows.parquet", row_group_size=20_000)
    reference = {"from": start.date(), "to": (start + (streams.REFERENCE_DAYS - 1) * DAY).date()}
    base = {"name": "trial", "source": {"path": folder / "rows.parquet"}, "timestamp": "ts", "reference": reference}
    notify = [{"url": f"file:{folder / 'pages.txt'}"}]
    return Monitor(base | settings | {"notify": notify}, f"sqlite:///{folder / 'drift.db'}")


def simulated(name: str, seed: int, folder: Path, show: bool) -> tuple[bool, bool]:
    """Whether the kind is right, and whether retraining was ever advised for a pipeline fault."""
    rows = streams.simulate(streams.USUAL, name, seed)
    labels = {"column": "is_fraud", "arrived": "labeled_at", "maturity": "3d"}
    model = {"score": "score", "threshold": 0.2}
    monitor = monitor_of(folder, rows, streams.START, id="id", segments=["country"], model=model, labels=labels)
    first = streams.START + (streams.REFERENCE_DAYS + streams.LEAD_DAYS) * DAY
    monitor.backfill(last=(first - DAY).date(), as_of=(first - DAY).date())
    steps = set()
    for day in pd.date_range(first, periods=streams.INCIDENTS[name].days).date:
        monitor.run(day, as_of=day)
        steps |= {incident.diagnosis.step for incident in monitor.incidents()}
    found = monitor.incidents()[::-1]
    pages = (folder / "pages.txt").read_text() if found else ""
    kinds = [incident.kind for incident in found]
    print(f"{name:18} {KINDS[name]:16} {', '.join(kinds) or 'no incident':16} {pages.count('[trial]')} messages")
    print(pages if show else "", end="", flush=True)
    return kinds[:1] == [KINDS[name]], KINDS[name] == "pipeline_fault" and "consider retraining" in steps


def planted(name: str, seed: int, data: Path, folder: Path) -> list[tuple[bool, bool]]:
    stream = replace(real.STREAMS[name], path=data / real.STREAMS[name].path.name)
    rows, faults = real.plant(stream, stream.load(), seed)
    monitor, results = monitor_of(folder, rows, pd.Timestamp(stream.start), features=stream.features), []
    done = pd.Timestamp(stream.start) + real.REFERENCE_DAYS * DAY
    for fault in faults:
        monitor.backfill(done.date(), (fault.start - 2 * DAY).date())
        for day in pd.date_range(fault.start - DAY, periods=real.FAULT_DAYS + 1).date:
            monitor.run(day)
        done = fault.start + real.FAULT_DAYS * DAY
        start = fault.start.timestamp()
        subject = Subject.of(fault.column) if fault.column else VOLUME
        found = [
            incident
            for incident in monitor.incidents(resolved=False)
            if any(m.paged >= start and m.subject == subject for m in incident.members)
        ]
        said = f"{found[0].kind:16} {found[0].diagnosis.changes[:1]}" if found else "no incident"
        print(f"{name:8} {fault.kind:13} {said}", flush=True)
        results += [(each.kind == "pipeline_fault", each.diagnosis.step == "consider retraining") for each in found[:1]]
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--real", type=Path, metavar="DATA")
    parser.add_argument("--show", action="store_true", help="print the messages")
    options, results = parser.parse_args(), []
    for name in options.names or (real.STREAMS if options.real else KINDS):
        with tempfile.TemporaryDirectory() as folder:
            if options.real:
                results += planted(name, options.seed, options.real, Path(folder))
            else:
                results.append(simulated(name, options.seed, Path(folder), options.show))
    right, retrained = (sum(each) for each in zip(*results, strict=True))
    print(f"The right kind for {right} of {len(results)}. Retraining advised for {retrained} pipeline faults.")
    return int(retrained > 0 or (not options.real and len(results) - right > 2))


if __name__ == "__main__":
    sys.exit(main())
