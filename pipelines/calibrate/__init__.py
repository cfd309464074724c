"""From shot records or pile blows to a scenario for their ground."""
