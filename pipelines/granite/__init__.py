"""The granite study: from images to masks and measures."""
