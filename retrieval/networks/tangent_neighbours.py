"""Nearest neighbours by the distance between learned tangent planes."""

from typing import Self

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.network import Network
from retrieval.base.progress import Progress
from retrieval.base.tangents import TangentNeighbours, build_atlas, default_count
from retrieval.errors import InvalidInput
from retrieval.networks.contractive import ContractiveAutoencoder, fit_encoder
from retrieval.networks.targets import PartlyLabelledClassifier
from retrieval.networks.trainer import check_count, check_matrix, check_number, start_run


class TangentNeighboursClassifier(PartlyLabelledClassifier):
    """All rows teach the encoder its tangents; the labelled ones vote. See docs/mtc.md.

    With a trained stack's `network_` and `decoder_`, the tangents are those of the reconstruction.
    The fitted `neighbours_` is NumPy alone, and is all that serving needs.
    """

    def __init__(
        self,
        encoder: ContractiveAutoencoder | Network | None = None,
        *,
        decoder: Network | None = None,
        n_neighbors: int = 1,
        n_tangents: int | None = None,
        threshold: float = 0.0,
        stiffness: float = 0.2,
        two_sided: bool = True,
        candidates: int = 30,
        random_state: int | None = 0,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.decoder = decoder
        self.n_neighbors = n_neighbors
        self.n_tangents = n_tangents
        self.threshold = threshold
        self.stiffness = stiffness
        self.two_sided = two_sided
        self.candidates = candidates
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: Matrix, y: Matrix, progress: Progress | None = None) -> Self:
        check_count("n_neighbors", self.n_neighbors)
        check_count("candidates", self.candidates)
        check_number("threshold", self.threshold)
        check_number("stiffness", self.stiffness)
        if self.decoder is not None and not (
            isinstance(self.decoder, Network) and isinstance(self.encoder, Network)
        ):
            raise InvalidInput("Give a trained stack's decoder_ as decoder, with its network_ as encoder.")
        rows = check_matrix(self, X, fitting=True)
        count = default_count(rows.shape[1]) if self.n_tangents is None else self.n_tangents
        check_count("n_tangents", count, least=0)
        labelled, targets = self._read_targets(y, rows.shape[0])
        with start_run(self.random_state, self.device, self.verbose, progress) as run:
            encoder = fit_encoder(self.encoder, rows, run)
            atlas = build_atlas(
                encoder, rows[labelled], count, self.threshold, progress=run.progress, decoder=self.decoder
            )
        self.encoder_ = encoder
        self.neighbours_ = TangentNeighbours(
            encoder,
            atlas,
            targets,
            self.n_neighbors,
            self.candidates,
            self.threshold,
            self.stiffness,
            self.decoder,
            self.two_sided,
        )
        return self

    def kneighbors(self, X: Matrix) -> tuple[Floats, Ints]:
        """Squared tangent distances, and positions among the labelled rows, nearest first."""
        rows = self._checked(X)
        return self.neighbours_.nearest(rows)

    def _label_scores(self, rows: Matrix) -> Floats:
        return self.neighbours_(rows)
