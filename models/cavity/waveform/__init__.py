"""The waveform locator: whole traces matched against simulated ones, with the odds of a cavity."""
