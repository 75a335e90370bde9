"""A LightGBM model in each of the runtimes that serve one fastest, all on one thread."""

import ctypes
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import daal4py
import lightgbm
import lleaves
import llvmlite.binding as llvm
import llvmlite.ir
import numpy as np
import onnxmltools
import onnxruntime
from lleaves.compiler.ast import parse_to_ast
from lleaves.compiler.codegen import gen_forest
from onnxmltools.convert.common.data_types import FloatTensorType

import condex


class Server(NamedTuple):
    name: str
    predict: Callable
    # Turns float64 rows into the argument that `predict` takes fastest. It is not timed.
    prepare: Callable = np.ascontiguousarray


def as_float32(X):
    return np.ascontiguousarray(X, np.float32)


def optimized_module(path, *, raw_score, fblocksize, finline, froot_func_name, use_fp64):
    """lleaves' code for a model file, after LLVM's -O3 pipeline."""
    forest, code = parse_to_ast(path), llvmlite.ir.Module()
    forest.raw_score, code.triple = raw_score, llvm.get_process_triple()
    gen_forest(forest, code, fblocksize, froot_func_name, use_fp64)
    module = llvm.parse_assembly(str(code))
    llvm.initialize_native_target()
    machine = llvm.Target.from_triple(code.triple).create_target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    return module


def compiled(path):
    """lleaves' machine code for a model file, which is kept beside it."""
    model = lleaves.Model(str(path))
    # lleaves 1.3 calls an initializer and a pass manager that llvmlite has since removed.
    with (
        mock.patch.object(llvm, "initialize"),
        mock.patch.object(lleaves.compiler, "compile_to_module", optimized_module),
    ):
        model.compile(cache=str(path.with_suffix(".o")), fcodemodel="small")
    return model


def onnx_session(booster, path):
    if not path.exists():
        inputs = [("X", FloatTensorType([None, booster.num_feature()]))]
        path.write_bytes(
            onnxmltools.convert_lightgbm(booster, initial_types=inputs).SerializeToString()
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def forest_servers(path, categorical):
    booster = lightgbm.Booster(model_file=path)
    session = onnx_session(booster, path.with_suffix(".onnx"))
    servers = [
        Server("lleaves", partial(compiled(path).predict, n_jobs=1)),
        Server("ONNX Runtime", partial(session.run, None), lambda X: {"X": as_float32(X)}),
        Server("LightGBM", partial(booster.predict, num_threads=1)),
    ]
    if not categorical:  # daal4py does not take splits on categories.
        daal4py.daalinit(1)
        servers.append(Server("daal4py", daal4py.mb.convert_model(booster).predict, as_float32))
    return servers


def numpy_kernel_server(landmarks, coefficients, intercept, length_scale):
    """One row of a Matérn-3/2 expansion in float32, in place and with the norms precomputed."""
    scale = np.float32(np.sqrt(3) / length_scale)
    points = as_float32(landmarks * scale)
    doubled = as_float32(-2 * scale * points.T)
    norms, weights = np.square(points).sum(axis=1), as_float32(coefficients)
    t, decay = np.empty((2, len(points)), np.float32)

    def predict(x):
        np.dot(x, doubled, out=t)
        np.add(t, norms, out=t)
        np.add(t, x.dot(x) * scale * scale, out=t)
        np.sqrt(np.maximum(t, 0, out=t), out=t)
        np.exp(np.negative(t, out=decay), out=decay)
        np.multiply(np.add(t, 1, out=t), decay, out=t)
        return t.dot(weights) + intercept

    return Server("NumPy", predict, lambda X: as_float32(X[0]))


def c_timer(folder):
    """serving_timer.c, compiled. It also has the functions of condex's C library."""
    prefix, shim = Path(condex.c_api_prefix()), folder / "serving_timer.so"
    source = Path(__file__).with_name("serving_timer.c")
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lcondex"]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", shim, *flags], check=True)
    return ctypes.CDLL(shim)


def native_timers(model_path, peer_path):
    """For each C interface, a function from rows to their predictions and each call's seconds."""
    timer, library = c_timer(model_path.parent), lightgbm.basic._LIB
    ours, fast = ctypes.c_void_p(), ctypes.c_void_p()
    booster, forest = lightgbm.Booster(model_file=peer_path), compiled(peer_path)
    float64, width = 1, booster.num_feature()
    if timer.condex_load(bytes(model_path), ctypes.byref(ours)) or (
        library.LGBM_BoosterPredictForMatSingleRowFastInit(
            booster._handle, 0, 0, -1, float64, width, b"num_threads=1", ctypes.byref(fast)
        )
    ):
        raise RuntimeError("a C library could not load its model")

    def timed(loop, owner, *handles):
        def run(X, _alive=owner):
            out, seconds = np.empty((2, len(X)))
            pointers = (array.ctypes.data_as(ctypes.c_void_p) for array in (X, out, seconds))
            loop(*handles, len(X), width, *pointers)
            return out, seconds

        return run

    single_row = library.LGBM_BoosterPredictForMatSingleRowFast
    return {
        "condex": timed(timer.time_condex, None, ours),
        "lleaves": timed(timer.time_lleaves, forest, forest._c_entry_func),
        "LightGBM": timed(timer.time_lightgbm, booster, single_row, fast),
    }
