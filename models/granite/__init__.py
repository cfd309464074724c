"""Segmenting images of rock, and measuring the cracks and minerals that are found."""
