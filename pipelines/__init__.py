"""The work itself as plain functions, for flows, workers and the command line alike."""
