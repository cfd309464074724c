"""The three studies on users' tables."""
