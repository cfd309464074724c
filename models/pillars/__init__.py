"""Classifiers of pillar stability. Any features and two or more classes work."""
