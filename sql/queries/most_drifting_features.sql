-- Which features drifted most this month? The month is that of each monitor's last window.
-- They are ranked by how far they went past their own warning band (1 is at the band), as raw JSD favours noisy features.
WITH latest AS (
    SELECT monitor, substr(CAST(max(window_start) AS TEXT), 1, 7) AS month
    FROM window_status
    GROUP BY monitor
)
SELECT f.monitor, latest.month, f.subject AS feature,
    max(f.excess) AS times_its_band,
    count(DISTINCT CASE WHEN f.status IN ('warning', 'critical') THEN f.window_start END) AS windows_raised,
    max(CASE WHEN f.baseline = 'reference' AND f.segment IS NULL THEN f.value END) AS most_js_divergence_bits
FROM findings f
JOIN latest ON latest.monitor = f.monitor AND latest.month = substr(CAST(f.window_start AS TEXT), 1, 7)
WHERE f.layer = 'univariate' AND f.metric = 'js_divergence' AND f.excess IS NOT NULL
GROUP BY f.monitor, latest.month, f.subject
ORDER BY times_its_band DESC
LIMIT 20;
