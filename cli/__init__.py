"""Commands, progress and messages. Heavy imports stay inside the commands that need them."""
