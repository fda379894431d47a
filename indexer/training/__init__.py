"""From a collection to a model or a classifier."""
