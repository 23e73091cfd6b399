"""Discrete Fourier transforms. Each takes and gives real and imaginary parts as separate matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Dense
from partita.blocks.room import check_dense
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape

_COPIES = 7  # of doubles: the argument, the complex signal and result, and the two parts


def _transform(function: Callable[[Any], Any], real: Dense, imaginary: Dense | None) -> tuple[Dense, Dense]:
    check_dense(real.shape, "the transform of a {} matrix", _COPIES)
    signal = real.astype(np.complex128)
    if imaginary is not None:
        check_shape(imaginary, (real.shape[0], real.shape[1]), "the imaginary part")
        signal.imag = imaginary
    result = function(signal) if signal.size else signal
    return result.real.copy(), result.imag.copy()


@builtin("fft")
def fft(real: Dense, imaginary: Dense | None = None, /) -> tuple[Dense, Dense]:
    """The two-dimensional Fourier transform."""
    return _transform(np.fft.fft2, real, imaginary)


@builtin("ifft")
def inverse_fft(real: Dense, imaginary: Dense | None = None, /) -> tuple[Dense, Dense]:
    """The inverse of `fft`."""
    return _transform(np.fft.ifft2, real, imaginary)


@builtin("fft_linearized")
def row_fft(real: Dense, imaginary: Dense | None = None, /) -> tuple[Dense, Dense]:
    """The Fourier transform of each row."""
    return _transform(np.fft.fft, real, imaginary)


@builtin("ifft_linearized")
def inverse_row_fft(real: Dense, imaginary: Dense | None = None, /) -> tuple[Dense, Dense]:
    """The inverse of `fft_linearized`."""
    return _transform(np.fft.ifft, real, imaginary)


@builtin("stft")
def real_short_time_fft(real: Dense, windowSize: int, overlap: int, /) -> tuple[Dense, Dense]:
    """The transforms of overlapping windows of each row, side by side. The last is padded with zeros."""
    return short_time_fft(real, None, windowSize, overlap)


@builtin("stft")
def short_time_fft(
    real: Dense, imaginary: Dense | None, windowSize: int, overlap: int, /
) -> tuple[Dense, Dense]:
    """The same for a complex signal."""
    rows, cols = real.shape
    if not 0 <= overlap < windowSize <= cols:
        raise PartitaError(
            f"stft needs 0 <= overlap < windowSize <= {cols:,} columns, not {overlap} and {windowSize}"
        )
    step = windowSize - overlap
    check_dense((rows, windowSize * ((cols - overlap) // step)), "the {} result of stft", _COPIES)

    def by_window(signal: Any) -> Any:
        padded = np.pad(signal, ((0, 0), (0, (windowSize - cols) % step)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, windowSize, axis=1)[:, ::step]
        return np.fft.fft(windows).reshape(rows, -1)

    return _transform(by_window, real, imaginary)
