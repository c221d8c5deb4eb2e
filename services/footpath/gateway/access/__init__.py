"""Who may call the API: keys, dashboard sessions, limits and the audit log."""
