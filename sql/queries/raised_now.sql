-- What is raised in each monitor's last window?
WITH latest AS (
    SELECT monitor, max(window_start) AS window_start FROM window_status GROUP BY monitor
)
SELECT f.monitor, f.window_start, f.status, f.layer, f.subject, f.segment, f.baseline, f.metric, f.unit,
    f.value, f.warning_at, f.critical_at
FROM findings f
JOIN latest ON latest.monitor = f.monitor AND latest.window_start = f.window_start
WHERE f.status IN ('critical', 'error', 'warning')
ORDER BY f.monitor, f.status, f.excess DESC NULLS FIRST;
