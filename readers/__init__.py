"""Users' tables, records and images, as they really save them."""
