"""Rotational expansion, picks, ray theory and signal conditioning."""
