-- Did the labels bear out the estimate? A lasting gap is concept drift, which the scores alone cannot show.
-- Only windows whose labels are mature are listed.
SELECT actual.monitor, actual.window_start, actual.segment, actual.metric, actual.unit,
    actual.value, actual.low, actual.high,
    estimate.value AS estimate,
    actual.value - estimate.value AS gap
FROM findings actual
JOIN findings estimate
    ON estimate.monitor = actual.monitor AND estimate.layer = actual.layer AND estimate.window_start = actual.window_start
    AND estimate.metric = 'estimated_' || actual.metric AND coalesce(estimate.segment, '') = coalesce(actual.segment, '')
WHERE actual.layer = 'performance' AND NOT actual.provisional AND actual.status <> 'insufficient'
ORDER BY actual.monitor, actual.metric, actual.window_start;
