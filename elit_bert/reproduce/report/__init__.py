"""From stored results to pages, tables and pictures."""
