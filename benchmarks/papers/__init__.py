"""The two papers' experiments, on the product's own estimators. docs/papers.md has the figures."""
