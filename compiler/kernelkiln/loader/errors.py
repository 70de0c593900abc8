"""The exception for each status of the runtime."""

from . import _abi


class DeviceError(RuntimeError):
    """The device is missing, has no code in this library, or has failed."""


class MixedDevicesError(DeviceError, ValueError):
    """The arrays of a call are not all where it runs."""


_EXCEPTIONS: dict[str, type[BaseException]] = {
    "WRONG_TYPE": TypeError,
    "WRONG_SHAPE": ValueError,
    "BAD_INDEX": IndexError,
    "NO_MEMORY": MemoryError,
    "DEVICE_ERROR": DeviceError,
    "BAD_ARGUMENT": ValueError,
    "INTERRUPTED": KeyboardInterrupt,
    "BAD_VALUE": ValueError,
    "OVERFLOW": OverflowError,
    "ZERO_DIVISION": ZeroDivisionError,
}


def exception_for(status: int) -> type[BaseException]:
    return _EXCEPTIONS.get(_abi.STATUSES[status], RuntimeError)
