-- How many windows of each month were ok, and how many were not?
SELECT monitor, substr(CAST(window_start AS TEXT), 1, 7) AS month,
    count(*) AS windows,
    sum(row_count) AS row_count,
    count(*) FILTER (WHERE status = 'ok') AS ok,
    count(*) FILTER (WHERE status = 'warning') AS warning,
    count(*) FILTER (WHERE status = 'critical') AS critical,
    count(*) FILTER (WHERE status IN ('error', 'insufficient')) AS not_judged
FROM window_status
GROUP BY 1, 2
ORDER BY 1, 2;
