"""What every estimator's `fit` shares: a device, seeds, progress, input checks and the Adam loop."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from numbers import Integral, Real

import numpy as np
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data
from torch import Tensor, nn

from retrieval.base.arrays import Floats, Ints, Matrix
from retrieval.base.progress import Progress, Step, silent
from retrieval.errors import InvalidInput, NearfoldError
from retrieval.networks.adam import Adam
from retrieval.networks.bars import progress_bars
from retrieval.networks.layers import Batch, to_batch
from retrieval.networks.snapshots import Snapshot, next_snapshot


def choose_device(name: str | None) -> torch.device:
    """CUDA when present, unless a device is named."""
    if name is None or name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InvalidInput(f"Unknown device {name!r}. Use cpu, cuda or cuda:N.") from None
    if device.type == "cpu" or (device.type == "cuda" and (device.index or 0) < torch.cuda.device_count()):
        return device
    raise InvalidInput(f"Device {name!r} is not available here. Use cpu, or name no device.")


def check_matrix(estimator: BaseEstimator, rows: Matrix, *, fitting: bool) -> Matrix:
    """Finite float32 rows, dense or CSR. Fitting records their width; later calls must match it."""
    try:
        checked = validate_data(estimator, rows, accept_sparse="csr", dtype=np.float32, reset=fitting)
    except ValueError as error:
        raise InvalidInput(str(error)) from error
    return sparse.csr_matrix(checked) if sparse.issparse(checked) else checked


def check_codes(codes: Matrix, width: int) -> Floats:
    try:
        checked: Floats = check_array(codes, dtype=np.float32)
    except ValueError as error:
        raise InvalidInput(str(error)) from error
    if checked.shape[1] != width:
        raise InvalidInput(f"A code has {width} numbers, but these rows have {checked.shape[1]}.")
    return checked


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInput(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InvalidInput(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(name: str, value: object, below: float = math.inf) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < below:
        limit = "" if below == math.inf else f" and below {below:g}"
        raise InvalidInput(f"{name} must be a number of at least 0{limit}, not {value!r}.")


class Run:
    """One fit's device, randomness and watcher. Global random state is never touched."""

    def __init__(self, seed: int | None = 0, device: str | None = None, progress: Progress = silent) -> None:
        if seed is not None:
            check_count("random_state", seed, least=0)
        self.device = choose_device(device)
        self.rng = np.random.default_rng(seed)
        self.generator = torch.Generator(self.device).manual_seed(self.new_seed())
        self.progress = progress
        # Once glibc has freed a block this large, it reuses the pages of each step's gradients, and faults in none.
        np.empty(30 << 20, np.uint8)

    def new_seed(self) -> int:
        return int(self.rng.integers(2**31))

    def batch(self, rows: Matrix) -> Batch:
        return to_batch(rows, self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def minibatches(self, rows: int, size: int) -> Iterator[Ints]:
        """Row numbers without end, reshuffled each epoch. An epoch's batches are of near-equal size."""
        while True:
            yield from np.array_split(self.rng.permutation(rows), math.ceil(rows / size))

    def split(self, rows: int, fraction: float) -> tuple[Ints, Ints]:
        """Row numbers to train on and to validate on. At least one row trains."""
        order = self.rng.permutation(rows)
        held = min(round(rows * fraction), rows - 1)
        return np.sort(order[held:]), np.sort(order[:held])


@contextmanager
def start_run(
    seed: int | None, device: str | None, verbose: bool = False, progress: Progress | None = None
) -> Iterator[Run]:
    """A `Run` that reports to `progress`, and draws bars on standard error when verbose."""
    watcher = progress or silent
    if not verbose:
        yield Run(seed, device, watcher)
        return
    with progress_bars() as draw:

        def both(step: Step) -> None:
            draw(step)
            watcher(step)

        yield Run(seed, device, both)


@dataclass(frozen=True)
class Schedule:
    epochs: int = 10
    steps: int | None = None
    """A budget of updates, which replaces `epochs`."""
    batch_size: int = 128
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    one_cycle: bool = True
    """Warm up for a tenth of the steps and then anneal, instead of holding the rate."""
    patience: int | None = None
    """Stop after this many epochs without a better validation loss."""

    def __post_init__(self) -> None:
        check_count("epochs", self.epochs, least=0)
        check_count("batch_size", self.batch_size)
        check_number("learning_rate", self.learning_rate)
        check_number("weight_decay", self.weight_decay)
        if self.steps is not None:
            check_count("steps", self.steps, least=0)
        if self.patience is not None:
            check_count("patience", self.patience)

    def total(self, rows: int) -> int:
        return self.epochs * math.ceil(rows / self.batch_size) if self.steps is None else self.steps

    def rate(self, step: int, total: int) -> float:
        if not self.one_cycle:
            return self.learning_rate
        warm = max(total // 10, 1)
        if step < warm:
            return self.learning_rate * (step + 1) / warm
        return self.learning_rate * (1 + math.cos(math.pi * (step - warm) / (total - warm))) / 2


@dataclass
class History:
    """Mean losses, one an epoch."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


class _Loop:
    """All that changes as `run_epochs` goes, which is what a snapshot has to hold."""

    def __init__(self, tensors: Sequence[Tensor], run: Run, settings: object) -> None:
        self.tensors, self.run = tensors, run
        self.history = History()
        self.best: dict[str, Tensor] = {}
        self.start = repr((settings, [tuple(part.shape) for part in tensors], run.rng.bit_generator.state))

    def save(self, snapshot: Snapshot) -> None:
        tensors = {str(number): part for number, part in enumerate(self.tensors)}
        tensors |= {f"best.{name}": part for name, part in self.best.items()}
        tensors["generator"] = self.run.generator.get_state()
        header = {
            "start": self.start,
            "history": asdict(self.history),
            "rng": self.run.rng.bit_generator.state,
        }
        snapshot.save(header, {name: part.detach().cpu().numpy() for name, part in tensors.items()})

    def resume(self, snapshot: Snapshot) -> None:
        if (saved := snapshot.load()) is None:
            return
        header, tensors = saved[0], {name: torch.tensor(array) for name, array in saved[1].items()}
        if header["start"] != self.start:
            raise InvalidInput(
                f"{snapshot.path} is of a fit with other data or settings. Use another folder."
            )
        for number, part in enumerate(self.tensors):
            part.detach().copy_(tensors[str(number)].view_as(part))
        self.best = {name[5:]: part for name, part in tensors.items() if name.startswith("best.")}
        self.history = History(**header["history"])
        self.run.rng.bit_generator.state = header["rng"]
        self.run.generator.set_state(tensors["generator"])


def run_epochs(
    module: nn.Module,
    update: Callable[[Ints, float], float],
    rows: int,
    schedule: Schedule,
    run: Run,
    stage: str,
    validate: Callable[[], float] | None = None,
    state: Sequence[Tensor] = (),
) -> History:
    """Call `update(row numbers, rate)`, which returns a loss, for each minibatch of the schedule.

    With `validate`, the module ends at the weights of its best epoch. `state` is what `update` changes
    outside the module, which a `resumable` fit saves too.
    """
    per_epoch = math.ceil(rows / schedule.batch_size)
    total = schedule.total(rows)
    batches = run.minibatches(rows, schedule.batch_size)
    loop = _Loop([*module.state_dict().values(), *state], run, (stage, rows, schedule))
    if snapshot := next_snapshot():
        loop.resume(snapshot)
    history = loop.history
    for first in range(len(history.train) * per_epoch, total, per_epoch):
        losses = []
        for step in range(first, min(first + per_epoch, total)):
            losses.append(update(next(batches), schedule.rate(step, total)))
            if not math.isfinite(losses[-1]):
                message = f"Training diverged in {stage!r}. Scale the input down or lower the learning rate."
                raise NearfoldError(message, "training_diverged")
            run.progress(Step(stage, step + 1, total, losses[-1]))
        history.train.append(float(np.mean(losses)))
        if validate is not None:
            with torch.no_grad():
                history.validation.append(validate())
            since_best = len(history.validation) - 1 - int(np.argmin(history.validation))
            if since_best == 0:
                loop.best = {name: value.clone() for name, value in module.state_dict().items()}
            elif since_best == schedule.patience:
                run.progress(Step(stage, total, total, history.train[-1]))
                break
        if snapshot and snapshot.is_due():
            loop.save(snapshot)
    if loop.best:
        module.load_state_dict(loop.best)
    return history


def train(
    module: nn.Module,
    loss: Callable[[Ints], Tensor],
    rows: int,
    schedule: Schedule,
    run: Run,
    stage: str,
    validate: Callable[[], float] | None = None,
) -> History:
    """Minimise `loss(row numbers)` over the module's trainable parameters with Adam."""
    optimiser = Adam(module.parameters(), schedule.weight_decay)

    def update(chosen: Ints, rate: float) -> float:
        value = loss(chosen)
        value.backward()
        optimiser.step(rate)
        return value.item()

    moments = [part for _, *parts in optimiser.states for part in parts]
    return run_epochs(module, update, rows, schedule, run, stage, validate, moments)
