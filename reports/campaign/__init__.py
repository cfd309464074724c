"""A campaign's report and its figures."""
