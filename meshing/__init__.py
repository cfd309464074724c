"""Scenario to mesh arrays."""
