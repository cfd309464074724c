"""Mesh arrays to sensor traces."""
