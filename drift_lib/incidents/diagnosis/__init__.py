"""The playbook: from an incident's members and their findings to its kind and its next step."""
