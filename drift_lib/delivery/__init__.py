"""Sending what is in the outbox to Slack, email, PagerDuty and the other channels."""
