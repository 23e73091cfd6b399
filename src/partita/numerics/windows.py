"""Windows that slide over images, and the batches in which images are worked on.

An image is a row in channel, height, width order. A batch is held as (channel, height, width, image):
with the images last, NumPy's inner loops are long however small the images are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from partita.blocks.matrices import Block, Dense, to_dense
from partita.blocks.room import check_dense
from partita.dataset.runtime import Runtime
from partita.engines.threads import Threads

Pair = tuple[int, int]
Result = TypeVar("Result")

_BATCH_CELLS = 1 << 16
_FEWEST_IMAGES = 8
_BATCHES_AT_ONCE = 16


class Windows(NamedTuple):
    """Each pair is a height and a width."""

    channels: int
    image: Pair
    size: Pair
    stride: Pair
    padding: Pair

    @property
    def padded(self) -> Pair:
        return self.image[0] + 2 * self.padding[0], self.image[1] + 2 * self.padding[1]

    @property
    def grid(self) -> Pair:
        """How many windows fit down and across."""
        (height, width), size, stride = self.padded, self.size, self.stride
        return (height - size[0]) // stride[0] + 1, (width - size[1]) // stride[1] + 1

    @property
    def image_cells(self) -> int:
        return self.channels * self.image[0] * self.image[1]

    @property
    def window_cells(self) -> int:
        return self.channels * self.size[0] * self.size[1]

    @property
    def places(self) -> int:
        down, across = self.grid
        return down * across

    def canvas(self, images: int, fill: float = 0.0) -> Dense:
        """A batch of padded images with one value everywhere."""
        check_dense((images, self.channels * self.padded[0] * self.padded[1]), "a batch of {} padded cells")
        return np.full((self.channels, *self.padded, images), fill)

    def _inside(self, canvas: Dense) -> Dense:
        (top, left), (height, width) = self.padding, self.image
        return canvas[:, top : top + height, left : left + width]

    def load(self, rows: Block, fill: float = 0.0) -> Dense:
        """The batch of the images in `rows`, padded with `fill`."""
        images = to_dense(rows).T.reshape(self.channels, *self.image, rows.shape[0])
        if self.padding == (0, 0):
            return np.ascontiguousarray(images)
        canvas = self.canvas(rows.shape[0], fill)
        self._inside(canvas)[...] = images
        return canvas

    def store(self, canvas: Dense, rows: Dense) -> None:
        """Put a batch, less its padding, into contiguous `rows`."""
        rows.reshape(len(rows), self.channels, *self.image)[...] = self._inside(canvas).transpose(3, 0, 1, 2)

    def over(self, canvas: Dense) -> Dense:
        """A view of a batch as (channel, row in window, column in window, down, across, image)."""
        channel, row, column, image = canvas.strides
        shape = self.channels, *self.size, *self.grid, canvas.shape[3]
        strides = channel, row, column, row * self.stride[0], column * self.stride[1], image
        return np.ndarray(shape, np.float64, canvas, 0, strides)


def runs_natively(runtime: Runtime, images: int, work: int) -> bool:
    """Whether there are images to fill a vector's lanes, and enough `work` for each to repay compiling."""
    return runtime.native and images >= _FEWEST_IMAGES and images * work > runtime.lazy_cells


def add_to_windows(view: Dense, values: Dense) -> None:
    """Add to a view of windows, in steps within which none overlap."""
    _, height, width, down, across, _ = view.shape
    values = np.broadcast_to(values, view.shape)
    if height * width > down * across:
        view, values = view.transpose(0, 3, 4, 1, 2, 5), values.transpose(0, 3, 4, 1, 2, 5)
    for row in range(view.shape[1]):
        for column in range(view.shape[2]):
            cells = view[:, row, column]
            cells += values[:, row, column]


def in_batches(
    threads: Threads, images: int, cells: int, work: Callable[[slice], Result]
) -> Iterator[Result]:
    """The results of `work` on each batch of images of `cells` cells. Batches depend on sizes alone."""
    step = max(_FEWEST_IMAGES, _BATCH_CELLS // max(1, cells))
    if images <= step:
        yield from [work(slice(0, images))] if images else []
        return
    from partita.kernels.blas import one_blas_thread

    def quietly(batch: slice) -> Result:
        with np.errstate(all="ignore"):  # each thread has its own setting
            return work(batch)

    batches = [slice(first, min(first + step, images)) for first in range(0, images, step)]
    with one_blas_thread:
        for first in range(0, len(batches), _BATCHES_AT_ONCE):
            yield from threads.map(quietly, batches[first : first + _BATCHES_AT_ONCE])


def by_batches(threads: Threads, shape: Pair, cells: int, fill: Callable[[slice, Dense], None]) -> Dense:
    """A matrix whose rows are written by `fill`, a batch at a time."""
    check_dense(shape)
    result = np.empty(shape)
    list(in_batches(threads, shape[0], cells, lambda batch: fill(batch, result[batch])))
    return result
