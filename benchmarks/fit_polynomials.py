"""Prints the coefficients in `explorer/codegen/elementary.py`.

Each polynomial is fitted by least squares again and again, each time with more weight where it is
worst (Lawson's method). That approaches the polynomial whose largest error is least.
"""

import math

import numpy as np
from numpy.polynomial import Polynomial

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
LN2 = math.log(2)

# Each has its function, how much an error in it changes the final result, its interval and degree.
FITS = {
    "_EXP": (lambda r: (np.expm1(r) - r) / r**2, lambda r: r**2 / np.exp(r), (-0.35, 0.35), 3),
    "_EXP2": (lambda r: np.expm1(r * LN2) / r, np.ones_like, (-0.5, 0.5), 5),
    "_LOG": (
        lambda f: (np.log1p(f) - f) / f**2,
        lambda f: f**2 / abs(np.log1p(f)),
        (0.5**0.5 - 1, 2**0.5 - 1),
        7,
    ),
    "_ERFC": (lambda x: np.log2(erfc(x)) / x, lambda x: x * erfc(x) / erf(x), (1e-4, 4), 7),
}

for name, (function, importance, interval, degree) in FITS.items():
    x = np.linspace(*interval, 4000)
    y, scale, weights = function(x), importance(x), np.ones_like(x)
    for _ in range(200):
        fitted = Polynomial.fit(x, y, degree, w=scale * np.sqrt(weights))
        errors = abs(fitted(x) - y) * scale
        weights *= errors / (weights @ errors)
    coefficients = ", ".join(str(np.float32(c)) for c in fitted.convert().coef)
    print(f"{name} = ({coefficients})  # relative error {errors.max():.0e}")
