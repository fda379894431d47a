"""What the papers' commands share: their arguments, and where their results go."""

import argparse
from pathlib import Path

import torch

from benchmarks.papers.checkpoints import RESULTS, Checkpoints


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument("--out", type=Path, default=RESULTS, help="for checkpoints and pictures")
    parser.add_argument("--full", action="store_true", help="the published schedule, which takes hours")
    return parser


def start(options: argparse.Namespace, experiment: str) -> Checkpoints:
    """The experiment's own folder under --out."""
    if not options.data.is_dir():
        raise SystemExit(f"{options.data} is not a folder. Point --data at the one that holds the data sets.")
    torch.set_flush_denormal(True)  # Saturated sigmoids make denormals, which some processors crawl through.
    return Checkpoints(options.out / (f"{experiment}-full" if options.full else experiment))
