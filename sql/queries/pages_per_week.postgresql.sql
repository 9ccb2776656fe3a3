-- How often did each monitor page, in each week from Monday (UTC)? Quiet weeks are listed too.
-- One fault often pages in several layers and segments of one window, and the on-call gets one message for them.
SELECT w.monitor, CAST(date_trunc('week', w.window_start AT TIME ZONE 'UTC') AS DATE) AS week,
    count(DISTINCT p.window_start) AS windows_that_paged,
    count(p.subject) AS pages
FROM window_status w
LEFT JOIN pages p ON p.monitor = w.monitor AND p.window_start = w.window_start
GROUP BY 1, 2
ORDER BY 1, 2;
