"""Field records in any of their formats, and the files that say where they were made."""
