"""The reports of the studies on users' tables."""
