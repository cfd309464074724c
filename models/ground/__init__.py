"""Level layers of ground, fitted to records of blows on them."""
