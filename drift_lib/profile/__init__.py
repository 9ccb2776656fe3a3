"""Rows become profiles: mergeable counts on bins that a reference has frozen."""
