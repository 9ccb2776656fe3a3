-- Which segments were critical most often, and on how many subjects?
SELECT monitor, segment,
    count(DISTINCT window_start) AS critical_windows,
    count(DISTINCT subject) AS subjects,
    max(window_start) AS last_window
FROM findings
WHERE status = 'critical' AND segment IS NOT NULL
GROUP BY monitor, segment
ORDER BY critical_windows DESC, monitor, segment
LIMIT 20;
