"""Fit a `Model` by weighted maximum likelihood, with a ridge penalty."""

import json

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from roadmap_pipeline.mapping.models import Model

NOT_FEATURES = ["city", "label", "weight", "log_gain"]


def fit(examples, hidden, ridge, iterations=300):
    """`examples` has the features, a `label` from 0 to 1, a `weight` and, for pruning, `log_gain`."""
    features = examples.drop(columns=NOT_FEATURES, errors="ignore").astype(float)
    unit = features.where(features > 1e-6).quantile(0.1).fillna(1).to_numpy()
    low, high = np.arcsinh(features.quantile([0.002, 0.998]).to_numpy() / unit)
    model = Model(list(features), unit, low, np.maximum(high, low + 1e-3), *[None] * 5)
    inputs, label = model.inputs(examples).astype(np.float32), examples["label"].to_numpy(np.float32)
    weight = (examples["weight"] / examples["weight"].sum()).to_numpy(np.float32)
    log_gain = np.asarray(examples.get("log_gain", 0 * weight), np.float32)
    cuts = np.cumsum([inputs.shape[1] * hidden, hidden, hidden, 1])

    def unpacked(numbers):
        weights, bias, output, output_bias, gain = np.split(numbers, cuts)
        return weights.reshape(-1, hidden), bias, output, output_bias[0], gain[0]

    def loss_and_gradient(numbers):
        weights, bias, output, output_bias, gain = unpacked(numbers.astype(np.float32))
        layer = np.tanh(inputs @ weights + bias)
        odds = layer @ output + output_bias + gain * log_gain
        error = weight * (expit(odds) - label)
        back = np.outer(error, output) * (1 - layer**2)
        loss = np.sum(weight * (np.logaddexp(0, odds) - label * odds), dtype=np.float64)
        loss += ridge / 2 * (np.sum(weights**2) + np.sum(output**2))
        by_weights, by_output = inputs.T @ back + ridge * weights, error @ layer + ridge * output
        return loss, np.r_[by_weights.ravel(), back.sum(0), by_output, error.sum(), error @ log_gain].astype(
            float
        )

    start = np.append(np.random.default_rng(0).normal(0, 0.2, cuts[-1]), 0)
    numbers = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": iterations}
    ).x
    return Model(*model[:4], *unpacked(numbers))


def probability(model, examples):
    return expit(model.log_odds(examples) + model.gain_weight * np.asarray(examples.get("log_gain", 0)))


def save(model, path):
    """A line for each field."""
    numbers = {
        name: np.round(value, 5).tolist() for name, value in model._asdict().items() if name != "features"
    }
    lines = [
        f'"{name}": {json.dumps(value)}' for name, value in ({"features": model.features} | numbers).items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
