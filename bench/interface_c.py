"""condex's C library, called from Python."""

import ctypes

import numpy as np

import condex


def load_in_c(library, model):
    handle, data = ctypes.c_void_p(), model.to_bytes()
    if library.condex_load_memory(data, ctypes.c_size_t(len(data)), ctypes.byref(handle)):
        raise RuntimeError("the C library could not load the model")
    return handle


def through_c(model, levels=None):
    """A function that gives rows' predictions, or their quantiles, with the C library."""
    library = ctypes.CDLL(f"{condex.c_api_prefix()}/lib/libcondex.so")
    handle, size, prediction, threads = load_in_c(library, model), ctypes.c_size_t, 1, 1
    ask, question = library.condex_predict, [prediction]
    if levels is not None:
        ask, question = library.condex_quantiles, [levels.ctypes, size(len(levels))]

    def predict(X):
        out, shape = np.empty((len(X), *np.shape(levels))), map(size, X.shape)
        if ask(handle, X.ctypes, *shape, None, *question, out.ctypes, size(out.size), threads):
            raise RuntimeError("the C library could not predict")
        return out

    return predict
