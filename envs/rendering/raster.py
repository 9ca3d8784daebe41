"""Draws many copies of one mesh in a column of tiles, and reads them back together."""

import ctypes
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from farreach.core.task import Array
from farreach.envs.rendering import context

VERTEX = 9  # floats: clip-space x, y, z, w; red, green, blue; u, v
_ROWS = 1536  # of the frame buffer, which then stays in the CPU's cache


def rasterise(vertices: Array, triangles: Array, texture: Array, size: int) -> Array:
    """Pictures (count, size, size, 4) with premultiplied alpha, from (count, vertices, VERTEX).

    Clip-space y points down the picture. `texture` is uint8 RGBA and multiplies the colours.
    """
    side, points = 2 * size, vertices.shape[1]  # four samples a pixel, so that smaller moves show
    tiles = max(_ROWS // side, 1)
    vertices = np.ascontiguousarray(vertices, np.float32)
    triangles = np.ascontiguousarray(triangles, np.uint32)
    indices = ctypes.c_void_p(triangles.ctypes.data)
    samples = np.empty((tiles * side, side, 4), np.uint8)
    pictures = np.empty((len(vertices), size, size, 4), np.uint8)
    with context.current() as gl:
        gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, _frame_buffer(gl, side, tiles * side))
        draw = import_module("OpenGL.raw.GL.VERSION.GL_3_2").glDrawElementsBaseVertex  # unwrapped
        rgba = (gl.GL_RGBA, gl.GL_UNSIGNED_BYTE)
        gl.glTexImage2D(gl.GL_TEXTURE_2D, 0, gl.GL_RGBA8, *texture.shape[1::-1], 0, *rgba, texture)
        for first in range(0, len(vertices), tiles):
            chunk = vertices[first : first + tiles]
            rows = len(chunk) * side
            _point_at(gl, chunk)
            gl.glClear(gl.GL_COLOR_BUFFER_BIT | gl.GL_DEPTH_BUFFER_BIT)
            for tile in range(len(chunk)):
                gl.glViewport(0, tile * side, side, side)
                draw(gl.GL_TRIANGLES, triangles.size, gl.GL_UNSIGNED_INT, indices, tile * points)
            gl.glReadPixels(0, 0, side, rows, *rgba, ctypes.c_void_p(samples.ctypes.data))
            pictures[first : first + tiles] = _halve(samples[:rows]).reshape(-1, size, size, 4)
    return pictures


def _halve(samples: Array) -> Array:
    """The mean of each square of four RGBA samples."""
    # A pixel's four 16-bit sums are added as one word, which is several times faster in NumPy.
    pairs = np.add(samples[::2], samples[1::2], dtype=np.uint16).view(np.uint64).ravel()
    return (pairs[::2] + pairs[1::2]).view(np.uint16) >> 2


def _point_at(gl: Any, vertices: Array) -> None:
    for pointer, start, length in (
        (gl.glVertexPointer, 0, 4),
        (gl.glColorPointer, 4, 3),
        (gl.glTexCoordPointer, 7, 2),
    ):
        pointer(length, gl.GL_FLOAT, 4 * VERTEX, ctypes.c_void_p(vertices.ctypes.data + 4 * start))


@cache
def _frame_buffer(gl: Any, width: int, height: int) -> int:
    buffer = int(gl.glGenFramebuffers(1))
    gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, buffer)
    for storage, attachment in (
        (gl.GL_RGBA8, gl.GL_COLOR_ATTACHMENT0),
        (gl.GL_DEPTH_COMPONENT24, gl.GL_DEPTH_ATTACHMENT),
    ):
        plane = gl.glGenRenderbuffers(1)
        gl.glBindRenderbuffer(gl.GL_RENDERBUFFER, plane)
        gl.glRenderbufferStorage(gl.GL_RENDERBUFFER, storage, width, height)
        gl.glFramebufferRenderbuffer(gl.GL_FRAMEBUFFER, attachment, gl.GL_RENDERBUFFER, plane)
    for feature in (gl.GL_DEPTH_TEST, gl.GL_CULL_FACE, gl.GL_TEXTURE_2D):
        gl.glEnable(feature)
    for array in (gl.GL_VERTEX_ARRAY, gl.GL_COLOR_ARRAY, gl.GL_TEXTURE_COORD_ARRAY):
        gl.glEnableClientState(array)
    for scaling in (gl.GL_TEXTURE_MIN_FILTER, gl.GL_TEXTURE_MAG_FILTER):
        gl.glTexParameteri(gl.GL_TEXTURE_2D, scaling, gl.GL_NEAREST)
    gl.glFrontFace(gl.GL_CW)  # y points down
    return buffer
