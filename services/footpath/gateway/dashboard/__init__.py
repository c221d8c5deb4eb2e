"""The dashboard's pages, and the report as a page."""
