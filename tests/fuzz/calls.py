"""Calls as a report holds them, for rules that chance would hardly reach."""

from __future__ import annotations

import re
from typing import Any

from words import ROOT

API = (ROOT / "shim/api/cudnn.api").read_text()
CONSTANTS = {name: int(it) for name, it in re.findall(r"^enum \S+ CUDNN_(\S+) (\d+)", API, re.M)}
Json = Any


def call(function: str, *arguments: Json) -> Json:
    words = [it if isinstance(it, dict) else {"word": it} for it in arguments]
    return {"function": f"libcudnn.so.9 {function}", "arguments": words}


def array(kind: str, *elements: int) -> Json:
    return {"word": 1, "type": kind, "elements": elements}


def descriptors(*settings: Json) -> Json:
    return {**array("descriptor", *[1] * len(settings)), "settings": settings}


def backend(kind: str, **attributes: Json) -> Json:
    """The settings of a descriptor. An attribute's name follows that of its kind."""
    creation = call("cudnnBackendCreateDescriptor", CONSTANTS[f"BACKEND_{kind}_DESCRIPTOR"], 1)
    return [creation] + [
        call("cudnnBackendSetAttribute", 1, CONSTANTS[f"ATTR_{kind}_{name}"], 0, 1, value)
        for name, value in attributes.items()
    ]


def tensor(*dims: int, **more: Json) -> Json:
    layout = {"DIMENSIONS": array("long", *dims), "STRIDES": array("long", *[1] * len(dims))}
    return descriptors(backend("TENSOR", DATA_TYPE=array("cudnnDataType_t", 2), **layout, **more))


def finalize(settings: Json) -> Json:
    return call("cudnnBackendFinalize", {"word": 1, "settings": [settings]})


def graph(*operations: Json) -> Json:
    return finalize(backend("OPERATIONGRAPH", OPS=descriptors(*operations)))


def refused_calls() -> dict[str, Json]:
    head, scores = tensor(1, 4, 8, 8), tensor(1, 4, 8, 8, IS_VIRTUAL=array("uchar", 1))
    product = backend("OPERATION_MATMUL", ADESC=head, BDESC=head, CDESC=scores)
    second = backend("OPERATION_MATMUL", ADESC=scores, BDESC=head)
    lengths = array("int", 3, 2)
    return {
        "product": finalize(product),
        "attention": graph(backend("OPERATION_SDPA_FWD", QDESC=head, KDESC=head, VDESC=head)),
        "spelled-out": graph(product, backend("OPERATION_SOFTMAX"), second),
        "sequences": call("cudnnSetRNNDataDescriptor", 1, 0, 1, 3, 2, 4, lengths, 0),
    }
