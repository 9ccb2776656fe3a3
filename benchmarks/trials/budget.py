"""Whether quiet streams keep within `alerts.budget`: python budget.py [YEARS]

Each of the quiet worlds runs for some years of days, a year at a time. A false page is a window that has one.
"""

import sys
import tempfile
from dataclasses import replace

sys.dont_write_bytecode = True
import run  # noqa: E402
import streams  # noqa: E402

from drift_lib import Monitor  # noqa: E402

BUDGETS = (0.1, 1, 10)
WORLDS = ("steady", "weekly", "tiny", "swinging", "long_tail", "wandering", "strays")
MOST_ROWS = 1500  # a day, to save time
FIRST_SEED = 100

if __name__ == "__main__":
    years = int(sys.argv[1]) if sys.argv[1:] else 3
    streams.QUIET_DAYS = 365
    pages = dict.fromkeys(BUDGETS, 0)
    for number, name in enumerate(WORLDS * years):
        world = replace(streams.QUIET[name], rows=min(streams.QUIET[name].rows, MOST_ROWS))
        rows = streams.simulate(world, None, FIRST_SEED + number)
        settings = run.payment_settings(rows)
        with tempfile.TemporaryDirectory() as folder:
            warehouse = f"sqlite:///{folder}/drift.db"
            Monitor(settings, warehouse, data=rows).backfill()
            for budget in BUDGETS:
                paged = Monitor(settings | {"alerts": {"budget": budget}}, warehouse).backtest()
                pages[budget] += len({page.paged for _, page in paged})
                print(name, budget, [(layer, page.subject, page.segment) for layer, page in paged], flush=True)
    for budget, count in pages.items():
        print(f"With a budget of {budget}: {count / len(WORLDS) / years:.2f} false pages a year")
