"""NannyML's CBPE or DLE on the rows that estimates.py has saved: python nannyml_estimates.py ROWS RESULT METRIC ...

It runs in NannyML's own environment. Each week of the rows is a chunk, and the weeks below 0 are the reference.
"""

import os
import sys
import warnings

os.environ.update(DO_NOT_TRACK="1", NML_DISABLE_USAGE_LOGGING="1")
warnings.filterwarnings("ignore")
import nannyml  # noqa: E402
import pandas as pd  # noqa: E402

path, result, *metrics = sys.argv[1:]
rows = pd.read_parquet(path)
features = [name for name in rows if name not in ("ts", "week", "label", "output")]
shared = {"y_true": "label", "metrics": metrics, "timestamp_column_name": "ts", "chunk_period": "W"}
if "roc_auc" in metrics:
    rows = rows.assign(label=rows.label.astype(int), predicted=(rows.output >= 0.5).astype(int))
    estimator = nannyml.CBPE(y_pred_proba="output", y_pred="predicted", problem_type="classification_binary", **shared)
else:
    estimator = nannyml.DLE(feature_column_names=features, y_pred="output", **shared)

live = rows[rows.week >= 0].drop(columns="label").reset_index(drop=True)
found = estimator.fit(rows[rows.week < 0]).estimate(live).filter(period="analysis").to_df()
pd.DataFrame({name: found[name, "value"].to_numpy() for name in metrics}, sorted(set(live.week))).to_parquet(result)
