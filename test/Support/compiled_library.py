"""Calls the functions of a library that nvfp4-compile wrote."""

import ctypes
from ctypes import c_char, c_char_p, c_int64, c_size_t, c_void_p

import numpy as np


class Launch(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("stream", c_void_p),
        ("workspace", c_void_p),
        ("workspace_size", c_size_t),
        ("driver", c_char_p),
        ("message", c_char * 512),
    ]


def call(function, driver_path, words, **settings):
    """Returns the status and the message. Every parameter is a 64-bit word."""
    launch = Launch(ctypes.sizeof(Launch), driver=driver_path.encode(), **settings)
    status = function(ctypes.byref(launch), *map(c_int64, words))
    return status, launch.message.decode()


def make_workspace(measure, driver, sizes):
    """The settings for a workspace of just the size that `measure` asks for."""
    measure.restype = c_size_t
    size = measure(*map(c_int64, sizes))
    garbage = driver.buffer(np.full(size, 0xFF, np.uint8))
    return {"workspace": garbage.address, "workspace_size": size}
