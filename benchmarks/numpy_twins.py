"""The scripts of `scripts/`, line for line in NumPy. Each gives its script's `result`."""

import numpy as np


def gram_sum(rows):
    random = np.random.default_rng()
    R = random.random((rows, 1000)) * (random.random((rows, 1000)) < 0.5)
    return (R.T @ R).sum()


def direct_solve(X, y):
    X = np.hstack([X, np.ones((len(X), 1))])
    return (np.linalg.solve(X.T @ X, X.T @ y) ** 2).sum()


def gradient_descent(X, y, steps):
    X = np.hstack([X, np.ones((len(X), 1))])
    beta = np.zeros((X.shape[1], 1))
    for _ in range(steps):
        gram = X.T @ X
        slope = gram @ beta - X.T @ y
        rate = (slope.T @ slope) / (slope.T @ gram @ slope)
        beta = beta - slope * rate
    return (beta**2).sum()


def conjugate_gradient(X, y, steps):
    X = np.hstack([X, np.ones((len(X), 1))])
    beta = np.zeros((X.shape[1], 1))
    residual = X.T @ y
    direction = residual
    size = (residual**2).sum()
    for _ in range(steps):
        image = X.T @ (X @ direction)
        rate = size / (direction * image).sum()
        beta = beta + rate * direction
        residual = residual - rate * image
        previous = size
        size = (residual**2).sum()
        direction = residual + (size / previous) * direction
    return (beta**2).sum()


def logistic_steps(X, y, steps):
    beta = np.zeros((X.shape[1], 1))
    for _ in range(steps):
        p = 1 / (1 + np.exp(-(X @ beta)))
        loss = -(y * np.log(p) + (1 - y) * np.log(1 - p)).sum()
        beta = beta - X.T @ (p - y) / len(X)
    return loss


def robust_steps(X, y, steps):
    beta = np.zeros((X.shape[1], 1))
    for _ in range(steps):
        error = X @ beta - y
        beta = beta - X.T @ np.where(abs(error) < 1, error, np.sign(error)) / len(X)
    return (beta**2).sum()


def moments(X):
    Z = (X - X.mean(0)) / X.std(0, ddof=1)
    skewness = (Z * Z * Z).mean(0)  # Z**3 would call pow for each cell, which no NumPy user would accept
    kurtosis = ((Z**2) ** 2).mean(0)
    spread = abs(Z).mean(0)
    return (skewness + kurtosis + spread + Z.max(0)).sum()


def softmax_steps(X, Y, steps):
    def softmax(scores):
        E = np.exp(scores - scores.max(1, keepdims=True))
        return E / E.sum(1, keepdims=True)

    W = np.zeros((X.shape[1], Y.shape[1]))
    for _ in range(steps):
        W = W - X.T @ (softmax(X @ W) - Y) / len(X)
    return (W**2).sum()


def kmeans_steps(X, steps):
    def nearest(X, centres):
        D = (centres**2).sum(1) - 2 * (X @ centres.T)
        P = D <= D.min(1, keepdims=True)  # noqa: SIM300
        return P / P.sum(1, keepdims=True)

    centres = X[:10]
    for _ in range(steps):
        P = nearest(X, centres)
        centres = (P.T @ X) / P.sum(0)[:, None]
    return (centres**2).sum()


def power_steps(steps):
    A = 2 + np.sin(np.arange(1.0, 401)).reshape(20, 20)
    v = np.ones((20, 1))
    for _ in range(steps):
        v = A @ v
        size = np.sqrt((v * v).sum())
        v = v / size
    return size


def scalar_loop(steps):
    result = 0.0
    for i in range(1, steps + 1):
        result = result + i * 0.5 if i % 3 == 0 else result - 1 / i
    return result
