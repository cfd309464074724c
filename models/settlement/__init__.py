"""Forecasts of settlement from monitoring. Times are in days, and readings in mm."""
