"""Runs model.onnx on inputs.npz, and writes outputs.npz. It must run on Debian's older Python."""

import numpy as np
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession("model.onnx", options)
feed = {
    name: values.astype(object) if values.dtype.kind == "U" else values
    for name, values in np.load("inputs.npz").items()
}
outputs = {
    output.name: values.astype(str) if values.dtype == object else values
    for output, values in zip(session.get_outputs(), session.run(None, feed), strict=True)
}
np.savez("outputs.npz", **outputs)
