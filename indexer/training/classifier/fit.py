"""From examples to a classifier: fit each method, cross-validate, calibrate and choose."""

import numpy as np

from indexer.training.classifier.examples import Examples, judged_rows
from indexer.training.classifier.linear import Recipe, fit_linear, imitation, recipes, with_presumed
from indexer.training.classifier.networks import Networks, Problem, Tuning, fit_networks
from indexer.training.classifier.options import ClassifierOptions
from indexer.training.classifier.validation import Trial, Validation, preferred, without
from retrieval.base.progress import Progress, Step
from retrieval.classify.classifier import Classifier
from retrieval.classify.parts import part_scores
from retrieval.documents import Json

NETWORKS = ("mtc", "tangent-knn")
FEWEST_TO_CHOOSE = 10
"""Held-out documents."""
FEWEST_TO_CALIBRATE = 30
MOST_IMITATED = 4000
USUAL = Tuning()


def fit_classifier(
    examples: Examples, options: ClassifierOptions, progress: Progress, tuning: Tuning = USUAL
) -> tuple[Classifier, Json]:
    """The classifier, and its description. The networks need `examples` to have codes."""
    targets = with_presumed(examples)
    validation, trials, notes = Validation(examples, targets), {}, []
    wanted: list[str] = [options.method]
    recipe = None
    if options.method in ("auto", "linear"):
        recipe, trials["linear"] = _best_recipe(examples, validation, progress)
        reason = _reason_to_stop(examples, trials["linear"]) if options.method == "auto" else None
        wanted = list(NETWORKS) if options.method == "auto" and not reason else []
        notes += [f"Only the linear method was tried, because {reason}."] if reason else []
    networks = Networks({}, {})
    if wanted:
        problem = Problem(examples.rows, targets, validation.folds, examples.exclusive, options.seed)
        networks = fit_networks(wanted, problem, tuning, progress)
        trials |= {
            name: validation.trial({name: scores}) for name, scores in networks.held_out_scores.items()
        }
    if len(trials) > 1:
        trials["blend"] = validation.trial(trials["linear"].scores | networks.held_out_scores)
    chose = preferred(trials)
    blend = trials[chose].blend
    progress(Step("Fitting on every label", 0, 0))
    parts = {name: part for name, part in networks.parts.items() if name in blend.weights}
    if recipe and "linear" in blend.weights:
        linear = fit_linear(examples, targets, recipe)
    else:
        recipe, rows = None, examples.rows[:MOST_IMITATED]
        linear = imitation(rows, blend.decide(blend.probabilities(part_scores(parts, rows))))
    classifier = Classifier(examples.features, examples.labels, linear, parts, blend)
    return classifier, _description(examples, validation, notes) | {
        "chose": chose,
        "weights": {name: round(weight, 4) for name, weight in blend.weights.items()},
        "beta": tuning.beta if "mtc" in wanted else None,
        "self_trained": bool(recipe and recipe.self_trained),
        "validation": {name: trial.measures for name, trial in trials.items() if len(validation.truth)},
    }


def _best_recipe(examples: Examples, validation: Validation, progress: Progress) -> tuple[Recipe, Trial]:
    tried, trials = recipes(examples, validation.targets), {}
    for number, recipe in enumerate(tried):
        scores = [np.empty((0, len(examples.labels)), dtype=np.float32)]
        for done, fold in enumerate(validation.folds, number * len(validation.folds)):
            progress(Step("Cross-validating the linear method", done, len(tried) * len(validation.folds)))
            scores.append(
                fit_linear(examples, without(validation.targets, fold), recipe)(examples.rows[fold])
            )
        trials[recipe] = validation.trial({"linear": np.concatenate(scores)})
    best = preferred(trials)
    return best, trials[best]


def _reason_to_stop(examples: Examples, linear: Trial) -> str | None:
    if examples.features.model is None:
        return "the others need a model"
    if len(linear.errors) < FEWEST_TO_CHOOSE:
        return "there are too few labels to compare methods"
    return None if linear.errors.any() else "it made no mistake in cross-validation"


def _description(examples: Examples, validation: Validation, notes: list[str]) -> Json:
    judged, counts = judged_rows(examples.targets), (examples.targets == 1).sum(axis=0).tolist()
    if (validation.truth == 1).sum() < FEWEST_TO_CALIBRATE:
        notes = [*notes, "With so few labels, scores and cross-validated figures are rough."]
    if (validation.targets != examples.targets).any():
        notes = [
            *notes,
            "Unjudged documents that are unlike a label's were presumed to lack it, in validation too.",
        ]
    return {
        "labels": examples.labels,
        "examples": dict(zip(examples.labels, counts, strict=True)),
        "spaces": [space.name for space in examples.features.stored],
        "multilabel": not examples.exclusive,
        "judged": int(judged.sum()),
        "unjudged": int((~judged).sum()),
        "notes": notes,
    }
