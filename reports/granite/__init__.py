"""The granite study's report and its figures."""
