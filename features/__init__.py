"""Rotational expansion, picks and ray theory."""
