"""Gaussian-process regression, written as for NumPy.

A step of Adam raises the marginal likelihood of the data in the length scales, the signal and
the noise of a squared-exponential kernel (Rasmussen and Williams, "Gaussian Processes for Machine
Learning", sections 2.2 and 5.4).
"""

STEPS = 10
TOLERANCE = 1e-7
QUICK = {"steps": 2, "n": 40}

QUERIES = 500
RATE = 0.1


def scatter(np, first, count):
    """Points that are spread evenly over a cube, the same in every library."""
    ratios = np.asarray([0.8191725134, 0.6710436067, 0.5497004779])
    return 6 * ((np.arange(first, first + count)[:, None] * ratios) % 1) - 3


def truth(np, x):
    return np.sin(2 * x[:, 0]) * np.cos(x[:, 1]) + 0.3 * x[:, 2]


def separations(x, y, lengths):
    """The squared distance along each axis, in its length scale, between all pairs."""
    return ((x.T[:, :, None] - y.T[:, None, :]) / lengths[:, None, None]) ** 2


def covariances(np, x, y, parameters):
    squares = separations(x, y, parameters[:3])
    return parameters[3] * np.exp(-0.5 * squares.sum(axis=0)), squares


def likelihood_and_gradient(np, x, y, logs):
    """The log marginal likelihood for each point, and its gradient in the parameters' logs."""
    parameters = np.exp(logs)
    signal, squares = covariances(np, x, x, parameters)
    covariance = signal + parameters[4] * np.eye(len(x))
    factor = np.linalg.cholesky(covariance)
    inverse = np.linalg.inv(covariance)
    weights = inverse @ y
    likelihood = -0.5 * (y @ weights) - np.log(np.diag(factor)).sum()

    sensitivity = 0.5 * (np.outer(weights, weights) - inverse)
    of_lengths = (sensitivity * signal * squares).sum(axis=(1, 2))
    of_scales = np.stack([(sensitivity * signal).sum(), parameters[4] * np.trace(sensitivity)])
    return likelihood / len(x), np.concatenate([of_lengths, of_scales]) / len(x)


def run(np, steps, n=2000):
    """The likelihood at each step, and then the predictive means and deviations at new points."""
    x, queries = scatter(np, 1, n), scatter(np, 1 + n, QUERIES)
    y = truth(np, x) + 0.1 * np.sin(np.arange(n) ** 2 % 1009 * 1.0)
    logs = np.log(np.asarray([1.0, 1.0, 1.0, 1.0, 0.1]))
    mean, square, history = np.zeros(5), np.zeros(5), []
    for step in range(1, steps + 1):
        likelihood, gradient = likelihood_and_gradient(np, x, y, logs)
        history.append(likelihood)
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        logs = logs + RATE * (mean / (1 - 0.9**step)) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)

    parameters = np.exp(logs)
    covariance = covariances(np, x, x, parameters)[0] + parameters[4] * np.eye(n)
    cross = covariances(np, x, queries, parameters)[0]
    gains = np.linalg.solve(covariance, cross)
    deviations = np.sqrt(parameters[3] - (gains * cross).sum(axis=0))
    return np.stack(history), y @ gains, deviations
