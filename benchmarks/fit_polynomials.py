"""Prints the coefficients in `explorer/codegen/elementary.py`.

Interpolating at Chebyshev points comes within a small factor of the best possible polynomial.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)

# Each has its function, interval and degree.
FITS = {
    "_EXP": (lambda r: (np.expm1(r) - r) / r**2, (-0.3466, 0.3467), 4),
    "_LOG": (lambda f: (np.log1p(f) - f) / f**2, (0.5**0.5 - 1, 2**0.5 - 1), 8),
    "_ERF_NEAR": (lambda s: erf(s**0.5) / s**0.5 - 1, (0, 1), 6),
    "_ERF_FAR": (lambda t: np.log(erfc(t + 1)), (0, 3), 8),
}

for name, (function, interval, degree) in FITS.items():
    fitted = Chebyshev.interpolate(function, degree, interval).convert(kind=Polynomial)
    print(f"{name} = ({', '.join(str(np.float32(c)) for c in fitted.coef)})")
