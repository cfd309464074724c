"""The paper's cavity locators, and its study of them."""
