"""The report on field records, and the site map."""
