"""Validated settings, presets, case lists and case identities."""
