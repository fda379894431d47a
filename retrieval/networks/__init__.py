"""The two papers' networks as scikit-learn-style estimators. Importing this imports torch."""

from retrieval.networks.autoencoder import DeepAutoencoder
from retrieval.networks.contractive import ContractiveAutoencoder
from retrieval.networks.mtc import ManifoldTangentClassifier
from retrieval.networks.rbm import RBM
from retrieval.networks.snapshots import resumable
from retrieval.networks.splitter import LabelledKFold
from retrieval.networks.tangent_neighbours import TangentNeighboursClassifier

__all__ = [
    "RBM",
    "ContractiveAutoencoder",
    "DeepAutoencoder",
    "LabelledKFold",
    "ManifoldTangentClassifier",
    "TangentNeighboursClassifier",
    "resumable",
]
