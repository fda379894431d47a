"""The two papers' networks as scikit-learn-style estimators. Importing this imports torch."""

from retrieval.networks.autoencoder import DeepAutoencoder
from retrieval.networks.rbm import RBM

__all__ = ["RBM", "DeepAutoencoder"]
