"""What people see: the report and the dashboard."""
