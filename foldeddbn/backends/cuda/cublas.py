"""This module calls cuBLAS on private handles, as CuPy refuses its own calls in graph capture."""

from ctypes import CDLL, byref, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from functools import cache, partial
from typing import Any

from ..team import Action
from .matrix import Matrix

WORKSPACE_BYTES = 32 * 2**20
R_32F, R_64F, R_16BF = 0, 1, 14  # These are values of cudaDataType_t.
DEFAULT_ALGORITHM = -1
MAJOR_VERSION = 0  # This is a value of libraryPropertyType.
# Each precision has a type for the operands, a type for the result, and a cublasComputeType_t.
TYPES = {
    "float64": (R_64F, R_64F, 70),
    "float32": (R_32F, R_32F, 68),
    "tf32": (R_32F, R_32F, 77),
    "bfloat16": (R_16BF, R_32F, 68),
}


@cache
def library() -> Any:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    loaded = CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
    loaded.cublasGetStatusName.restype = c_char_p
    return loaded


def _call(name: str, *args: Any) -> None:
    if status := getattr(library(), name)(*args):
        raise RuntimeError(f"{name} failed with {library().cublasGetStatusName(status).decode()}")


def major_version() -> int:
    major = c_int()
    _call("cublasGetProperty", MAJOR_VERSION, byref(major))
    return major.value


class Handle:
    """A handle keeps one stream for good, because setting another would drop its workspace."""

    def __init__(self, stream: Any, workspace: Any) -> None:
        self.stream = stream
        self.workspace = workspace
        self.handle = c_void_p()
        _call("cublasCreate_v2", byref(self.handle))
        _call("cublasSetStream_v2", self.handle, c_void_p(stream.ptr))
        address = c_void_p(workspace.data.ptr)
        _call("cublasSetWorkspace_v2", self.handle, address, c_size_t(workspace.nbytes))

    def version(self) -> int:
        version = c_int()
        _call("cublasGetVersion_v2", self.handle, byref(version))
        return version.value

    def gemm(
        self, a: Matrix, b: Matrix, out: Matrix, alpha: float, beta: float, precision: str
    ) -> Action:
        """Prepare the call. cuBLAS is column-major, so it is asked for `out.T = b.T @ a.T`."""
        operand, result, compute = TYPES[precision]
        scalar = c_double if result == R_64F else c_float
        m, n = min(out.extent[0], a.extent[0]), min(out.extent[1], b.extent[1])
        return partial(
            _call, "cublasGemmEx", self.handle, int(b.flipped), int(a.flipped),
            n, m, min(a.extent[1], b.extent[0]), byref(scalar(alpha)),
            c_void_p(b.half_pointer or b.pointer), operand, b.stride,
            c_void_p(a.half_pointer or a.pointer), operand, a.stride, byref(scalar(beta)),
            c_void_p(out.pointer), result, out.stride, compute, DEFAULT_ALGORITHM,
        )  # fmt: skip
