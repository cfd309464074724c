"""scikit-learn-style estimators and their evaluation."""
