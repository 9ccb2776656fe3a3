-- What incidents were there, how did each end, and who acted on it?
SELECT i.monitor, i.id, i.kind, i.title, i.since, i.state, i.resolution, a.acted_at, a.action, a.actor, a.reason
FROM incidents i
LEFT JOIN actions a ON a.incident_id = i.id
ORDER BY i.id, a.acted_at;
