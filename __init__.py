"""Find karst cavities from a pile hammer's blow, with locators trained on simulated blows."""

__version__ = "0.1.0"
