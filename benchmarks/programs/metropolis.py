"""Bayesian logistic regression by one random-walk Metropolis chain.

Each library draws the chain from its own generator, so the results agree only as statistics do.
"""

import math

from numpy.random import default_rng

STEPS = 40_000
TOLERANCE = 0.1
QUICK = {"steps": 10_000}

OBSERVATIONS = 500
TRUTH = [0.5, -1.0, 1.5, 0.8, -0.6]
PRIOR_SCALE = 5.0
PROPOSAL_SCALE = 0.13


def log_posterior(np, beta, X, y):
    logits = X @ beta
    return np.sum(y * logits - np.logaddexp(0, logits)) - 0.5 * np.dot(beta, beta) / PRIOR_SCALE**2


def simulate_data():
    rng = default_rng(3)
    X = rng.standard_normal((OBSERVATIONS, len(TRUTH)))
    X[:, 0] = 1
    return X, (X @ TRUTH + rng.logistic(size=OBSERVATIONS) > 0).astype(float)


def run(np, steps):
    """The posterior's means and standard deviations, and the share of proposals accepted."""
    X, y = map(np.asarray, simulate_data())
    rng = np.random.default_rng(4)
    beta = np.zeros(len(TRUTH))
    current = log_posterior(np, beta, X, y)

    chain = np.empty((steps, len(beta)))
    accepted = 0
    for step in range(steps):
        proposal = beta + PROPOSAL_SCALE * rng.standard_normal(len(beta))
        proposed = log_posterior(np, proposal, X, y)
        if math.log(rng.random()) < proposed - current:
            beta, current = proposal, proposed
            accepted += 1
        chain[step] = beta

    samples = chain[steps // 10 :]
    return samples.mean(axis=0), samples.std(axis=0), np.array(accepted / steps)
