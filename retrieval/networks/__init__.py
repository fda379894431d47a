"""The two papers' networks as scikit-learn-style estimators. Importing this imports torch."""
