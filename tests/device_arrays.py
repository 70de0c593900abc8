"""Memory and streams on a simulated GPU, and arrays such as another library would offer."""

import ctypes
import weakref
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import support

SPEC = Path(__file__).with_name("device_kernels.py")

NAMES = {
    "allocate": ("cuMemAlloc_v2", "hipMalloc"),
    "free": ("cuMemFree_v2", "hipFree"),
    "allocate_pinned": ("cuMemHostAlloc", "hipHostMalloc"),
    "free_pinned": ("cuMemFreeHost", "hipHostFree"),
    "pool_allocate": ("cuMemAllocFromPoolAsync", "hipMallocFromPoolAsync"),
    "upload": ("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"),
    "download": ("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"),
    "copy": ("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"),
    "copy_rows": ("cuMemcpy2DAsync_v2", "hipMemcpy2DAsync"),
    "load": ("cuModuleLoadData", "hipModuleLoadData"),
    "find": ("cuModuleGetFunction", "hipModuleGetFunction"),
    "launch": ("cuLaunchKernel", "hipModuleLaunchKernel"),
    "create_stream": ("cuStreamCreate", "hipStreamCreateWithFlags"),
    "destroy_stream": ("cuStreamDestroy_v2", "hipStreamDestroy"),
    "synchronize": ("cuStreamSynchronize", "hipStreamSynchronize"),
    "synchronize_all": ("cuCtxSynchronize", "hipDeviceSynchronize"),
    "create_event": ("cuEventCreate", "hipEventCreateWithFlags"),
    "destroy_event": ("cuEventDestroy_v2", "hipEventDestroy"),
    "record": ("cuEventRecord", "hipEventRecord"),
    "wait": ("cuStreamWaitEvent", "hipStreamWaitEvent"),
    "begin_capture": ("cuStreamBeginCapture_v2", "hipStreamBeginCapture"),
    "end_capture": ("cuStreamEndCapture", "hipStreamEndCapture"),
    "instantiate": ("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"),
    "replay": ("cuGraphLaunch", "hipGraphLaunch"),
    "create_blas": ("cublasCreate_v2", "hipblasCreate"),
    "gemm": ("cublasGemmStridedBatchedEx", "hipblasGemmStridedBatchedEx"),
}


class Gpu:
    def __init__(self, vendor, ordinal=0):
        self.vendor, self.ordinal, self.driver = vendor, ordinal, support.driver(vendor)
        self.name = f"{vendor}:{ordinal}"

    @staticmethod
    def named(name):
        vendor, _, ordinal = name.partition(":")
        return Gpu(vendor, int(ordinal or 0))

    def function(self, name):
        return NAMES[name][self.vendor == "hip"]

    def calls(self, *names):
        return sum(self.driver.calls(self.function(name)) for name in names)

    def without_faults(self):
        """The body of a fixture."""
        faults = self.driver.faults
        yield self
        assert self.driver.faults == faults

    def handles(self):
        """The live streams, events, graphs, pools, modules, kernels and BLAS handles."""
        return self.driver.api.kernelkiln_simulator_handles()

    def with_blas(self, spec, setting=None):
        """A copy of a spec's library that has loaded nothing yet, and will use the stand-in."""
        folder = support.folder_for(self.vendor, spec.__file__)
        variable = {"cuda": "KERNELKILN_CUBLAS", "hip": "KERNELKILN_HIPBLAS"}[self.vendor]
        setting = setting or str(support.simulation().driver(self.vendor))
        return support.OnDevice(support.load_with(folder, **{variable: setting}), self.vendor)

    @contextmanager
    def far_apart(self, rows, pitch):
        """The rows of a matrix, so many bytes from each other. Only they take real memory."""
        data = self.make("allocate", pitch * (len(rows) - 1) + rows[0].nbytes)
        try:
            for number, row in enumerate(rows):
                self.call("upload", data + number * pitch, row.ctypes.data, row.nbytes, 0)
            layout = {"data": (data, False), "strides": (pitch, rows.itemsize), "stream": 1}
            yield SimpleNamespace(__cuda_array_interface__=rows.__array_interface__ | layout)
        finally:
            self.call("free", data)

    @contextmanager
    def pinned(self, array):
        """A copy in page-locked host memory, which the driver reads only when its stream does."""
        data = self.make("allocate_pinned", array.nbytes, 0)
        try:
            memory = (ctypes.c_char * array.nbytes).from_address(data)
            copy = np.frombuffer(memory, array.dtype).reshape(array.shape)
            copy[...] = array
            yield copy
        finally:
            self.call("free_pinned", data)

    @contextmanager
    def current(self):
        api, saved = self.driver.api, c_void_p()
        if self.vendor == "cuda":
            assert api.cuDevicePrimaryCtxRetain(byref(saved), self.ordinal) == 0
            assert api.cuCtxPushCurrent_v2(saved) == 0
        else:
            assert api.hipGetDevice(byref(saved)) == api.hipSetDevice(self.ordinal) == 0
        try:
            yield
        finally:
            api.cuCtxPopCurrent_v2(byref(saved)) if self.vendor == "cuda" else api.hipSetDevice(
                saved
            )

    def call(self, name, *words):
        """Every integer is passed as a whole word."""
        arguments = [c_size_t(word) if isinstance(word, int) else word for word in words]
        with self.current():
            assert self.driver.api[self.function(name)](*arguments) == 0

    def make(self, name, *words):
        handle = c_void_p()
        self.call(name, byref(handle), *words)
        return handle.value

    def stream(self):
        """It does not wait for the default stream, nor that for it."""
        return self.make("create_stream", 1)

    def order(self, waiting, awaited):
        event = self.make("create_event", 2)
        self.call("record", event, awaited)
        self.call("wait", waiting, event, 0)
        self.call("destroy_event", event)

    def capture(self, stream, work):
        """Gives a function that replays the work."""
        graph = c_void_p()
        self.call("begin_capture", stream, 0)
        try:
            work()
        finally:
            self.call("end_capture", stream, byref(graph))
        executable = self.make("instantiate", graph, 0)
        return lambda: self.call("replay", executable, stream)

    def fetch(self, data, shape, dtype, stream):
        result = np.empty(shape, dtype)
        if result.size:
            self.call("download", result.ctypes.data, data, result.nbytes, stream)
        self.call("synchronize", stream)
        return result

    def read(self, array):
        """A contiguous array, through DLPack, in a stream that has waited for nothing else."""
        stream = self.stream()
        capsule = array.__dlpack__(stream=stream)
        tensor = tensor_in(capsule)
        assert (tensor.device_type, tensor.device_id) == array.__dlpack_device__()
        return self.fetch(tensor.data, array.shape, array.dtype, stream)


class Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int),
        ("device_id", c_int),
        ("rank", c_int),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )


def tensor_in(capsule):
    signature = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    contents = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    return Tensor.from_address(contents(capsule, b"dltensor"))


class Memory:
    """A device copy of a contiguous array, or a view of one. The copy is only queued."""

    def __init__(self, gpu, array, stream=0):
        self.gpu, self.stream, self.model, self.base = gpu, stream, array, None
        self.data = gpu.make("allocate", max(array.nbytes, 1))
        weakref.finalize(self, gpu.call, "free", self.data)
        self.write(array)

    shape = property(lambda self: self.model.shape)
    dtype = property(lambda self: self.model.dtype)

    def write(self, array):
        if array.size:
            self.gpu.call("upload", self.data, array.ctypes.data, array.nbytes, self.stream)

    def read(self):
        return self.gpu.fetch(self.data, self.shape, self.dtype, self.stream)

    def view(self, choose):
        view, model = object.__new__(type(self)), choose(self.model)
        data = self.data + model.ctypes.data - self.model.ctypes.data
        vars(view).update(vars(self), model=model, data=data, base=self)
        return view

    def described(self):
        interface = self.model.__array_interface__
        return interface | {"data": (self.data, not self.model.flags.writeable)}


class WithInterface(Memory):
    @property
    def __cuda_array_interface__(self):
        return self.described() | {"stream": self.stream or 1}


class WithDlpack(Memory):
    """Of the time before versioned capsules."""

    def __dlpack_device__(self):
        return {"cuda": 2, "hip": 10}[self.gpu.vendor], self.gpu.ordinal

    def __dlpack__(self, stream=None):
        assert stream not in {"cuda": (None, 0), "hip": (None, 1, 2)}[self.gpu.vendor]
        if stream != -1:
            self.gpu.order(stream, self.stream)
        stand_in = np.asarray(SimpleNamespace(__array_interface__=self.described(), owner=self))
        capsule = stand_in.__dlpack__()
        tensor = tensor_in(capsule)
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        return capsule
