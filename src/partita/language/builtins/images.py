"""Convolution and pooling. An image is a row, in channel, height, width order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from partita.algebra import Matrix
from partita.blocks.errors import PartitaError
from partita.blocks.matrices import Block, Dense, shape_text
from partita.blocks.room import check_room
from partita.language.builtins.placing import by_rows
from partita.language.builtins.registry import builtin
from partita.language.builtins.shapes import check_shape
from partita.language.conversions import type_named
from partita.language.values import ValueList
from partita.numerics import convolution, pooling
from partita.numerics.windows import Windows

if TYPE_CHECKING:
    from partita.language.session import Session

_ONES, _ZEROS = ValueList((1, 1)), ValueList((0, 0))


def _sizes(session: Session, items: ValueList, name: str, count: int, least: int = 1) -> list[int]:
    convert, subject = type_named("int").convert, f"each item of {name}"
    sizes = [convert(session.algebra, item, subject, unwraps=True) for item in items.items]
    if len(sizes) != count or min(sizes) < least:
        raise PartitaError(f"{name} must be {count} whole numbers of at least {least}, not {sizes}")
    return sizes


def _windows(
    session: Session, input_shape: ValueList, size: list[int], stride: ValueList, padding: ValueList
) -> Windows:
    """The number of images is left to the matrices, since scripts pass -1 or a stale one for it."""
    if len(input_shape.items) != 4:
        raise PartitaError("input_shape must be [images, channels, height, width]")
    channels, height, width = _sizes(session, input_shape.part(1, 4), "the image in input_shape", 3)
    down, across = _sizes(session, stride, "stride", 2)
    top, left = _sizes(session, padding, "padding", 2, least=0)
    padded = height + 2 * top, width + 2 * left
    if size[0] > padded[0] or size[1] > padded[1]:
        raise PartitaError(
            f"a {shape_text(tuple(size))} window does not fit in a padded image of {shape_text(padded)}"
        )
    check_room(16 * channels * padded[0] * padded[1], "a padded image of {}", (channels, *padded))
    steps = min(down, padded[0]), min(across, padded[1])
    return Windows(channels, (height, width), (size[0], size[1]), steps, (top, left))


def _filter_windows(
    session: Session, input_shape: ValueList, filter_shape: ValueList, stride: ValueList, padding: ValueList
) -> tuple[Windows, int]:
    filters, channels, *size = _sizes(session, filter_shape, "filter_shape", 4)
    windows = _windows(session, input_shape, size, stride, padding)
    if channels != windows.channels:
        raise PartitaError(f"input_shape has {windows.channels} channels, but filter_shape has {channels}")
    return windows, filters


def _pool_windows(
    session: Session,
    X: Matrix,
    input_shape: ValueList,
    size: ValueList,
    stride: ValueList,
    padding: ValueList,
) -> Windows:
    windows = _windows(session, input_shape, _sizes(session, size, "pool_size", 2), stride, padding)
    _check_images(X, windows)
    return windows


def _check_images(X: Matrix, windows: Windows) -> None:
    image = shape_text((windows.channels, *windows.image))
    check_shape(X, (X.shape[0], windows.image_cells), f"a matrix of {image} images")


def _check_gradient(dout: Block, images: int, channels: int, windows: Windows) -> None:
    check_shape(dout, (images, channels * windows.places), "the gradient of the output")


@builtin("conv2d")
@by_rows("input")
def convolve(
    session: Session,
    input: Block,
    filter: Dense,
    input_shape: ValueList,
    filter_shape: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """Each image's cross-correlation with each filter. Shapes are [count, channels, height, width]."""
    windows, filters = _filter_windows(session, input_shape, filter_shape, stride, padding)
    _check_images(input, windows)
    check_shape(filter, (filters, windows.window_cells), "the filters")
    return convolution.forward(session.algebra.runtime, windows, input, filter)


@builtin("conv2d_backward_filter")
@by_rows("input dout", summed=True)
def filter_gradient(
    session: Session,
    input: Block,
    dout: Block,
    input_shape: ValueList,
    filter_shape: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """The gradient at the filters of `conv2d`, given that at its output."""
    windows, filters = _filter_windows(session, input_shape, filter_shape, stride, padding)
    _check_images(input, windows)
    _check_gradient(dout, input.shape[0], filters, windows)
    return convolution.filter_gradient(session.algebra.runtime, windows, input, dout)


@builtin("conv2d_backward_data")
@by_rows("dout")
def image_gradient(
    session: Session,
    filter: Dense,
    dout: Block,
    input_shape: ValueList,
    filter_shape: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """The gradient at the images of `conv2d`, given that at its output."""
    windows, filters = _filter_windows(session, input_shape, filter_shape, stride, padding)
    check_shape(filter, (filters, windows.window_cells), "the filters")
    _check_gradient(dout, dout.shape[0], filters, windows)
    return convolution.image_gradient(session.algebra.runtime, windows, filter, dout)


@builtin("max_pool")
@by_rows("input")
def max_pool(
    session: Session,
    input: Block,
    input_shape: ValueList,
    pool_size: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """The largest cell of each window in each channel. Padding is ignored."""
    windows = _pool_windows(session, input, input_shape, pool_size, stride, padding)
    return pooling.maximum(session.algebra.runtime, windows, input)


@builtin("avg_pool")
@by_rows("input")
def average_pool(
    session: Session,
    input: Block,
    input_shape: ValueList,
    pool_size: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """The mean of each window in each channel. Padding counts as zeros."""
    windows = _pool_windows(session, input, input_shape, pool_size, stride, padding)
    return pooling.average(session.algebra.runtime, windows, input)


@builtin("max_pool_backward")
@by_rows("input dout")
def max_pool_gradient(
    session: Session,
    input: Block,
    dout: Block,
    input_shape: ValueList,
    pool_size: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """The gradient at the images of `max_pool`. It goes to the first of equal maxima."""
    windows = _pool_windows(session, input, input_shape, pool_size, stride, padding)
    _check_gradient(dout, input.shape[0], windows.channels, windows)
    return pooling.maximum_gradient(session.algebra.runtime, windows, input, dout)


@builtin("avg_pool_backward")
@by_rows("input dout")
def average_pool_gradient(
    session: Session,
    input: Matrix,
    dout: Block,
    input_shape: ValueList,
    pool_size: ValueList,
    stride: ValueList = _ONES,
    padding: ValueList = _ZEROS,
) -> Dense:
    """The gradient at the images of `avg_pool`."""
    windows = _pool_windows(session, input, input_shape, pool_size, stride, padding)
    _check_gradient(dout, input.shape[0], windows.channels, windows)
    return pooling.average_gradient(session.algebra.runtime, windows, dout)
