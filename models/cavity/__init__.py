"""Cavity locators: the paper's, its study of them, and our own."""
