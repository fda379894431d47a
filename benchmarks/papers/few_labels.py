"""MNIST from a few labels: a plain network, an SVM, CAE+H and the MTC, at the estimators' defaults.

python -m benchmarks.papers.few_labels --data DIR [--labels 1000] [--draws 3] [--full] [--validate]
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks.images import keep_labels
from benchmarks.papers.checkpoints import Checkpoints
from benchmarks.papers.classifiers import (
    MNIST,
    Split,
    classifier_parser,
    error,
    print_errors,
    split_mnist,
    trained_stack,
)
from benchmarks.papers.command import start
from retrieval.codes.network import Network
from retrieval.networks import ContractiveAutoencoder, ManifoldTangentClassifier
