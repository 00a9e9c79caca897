"""Arrays that live on the host, on one card or on both, and move only when the other side reads them."""

import contextlib
import enum
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class State(enum.Enum):
    """Where the current values are."""

    HOST_ONLY = enum.auto()
    SHARED = enum.auto()
    DEVICE_ONLY = enum.auto()


@dataclass(eq=False)
class Transfers:
    """Bytes copied, by the label of the array."""

    to_device: Counter[str] = field(default_factory=Counter)
    to_host: Counter[str] = field(default_factory=Counter)


_watchers: list[Transfers] = []
_lock = threading.Lock()


@contextlib.contextmanager
def count_transfers() -> Iterator[Transfers]:
    """Counts what every thread's mirrors copy while the block runs."""
    transfers = Transfers()
    with _lock:
        _watchers.append(transfers)
    try:
        yield transfers
    finally:
        with _lock:
            _watchers.remove(transfers)


class Mirror:
    """The device side belongs to the card and stream that are current when it is first used: to one worker."""

    def __init__(self, label: str, host: NDArray[Any] | None = None, device: Any = None) -> None:
        self._label, self._host, self._device = label, host, device

    @classmethod
    def empty(cls, label: str, shape: int | tuple[int, ...], dtype: DTypeLike) -> "Mirror":
        """Room on the device for a kernel's output."""
        import cupy

        return cls(label, device=cupy.empty(shape, dtype))

    @property
    def state(self) -> State:
        if self._device is None:
            return State.HOST_ONLY
        return State.DEVICE_ONLY if self._host is None else State.SHARED

    def on_host(self) -> NDArray[Any]:
        """The values, to be read. A copy waits for the current stream."""
        if self._host is None:
            self._host = self._device.get()
            with _lock:
                for transfers in _watchers:
                    transfers.to_host[self._label] += self._host.nbytes
        return self._host

    def on_device(self, once: bool = False) -> Any:
        """The values as a CuPy array, to be read. A copy is queued on the current stream.

        It goes through pinned memory, unless it is made only `once`: pinning takes longer than one slow copy.
        """
        if self._device is None:
            import cupy

            host = np.ascontiguousarray(self._host)
            self._device = cupy.empty(host.shape, host.dtype) if once else cupy.asarray(host)
            if once:
                self._device.set(host, cupy.cuda.get_current_stream())
            with _lock:
                for transfers in _watchers:
                    transfers.to_device[self._label] += host.nbytes
        return self._device

    def to_write(self) -> Any:
        """The CuPy array, for a kernel to change: the host's values are out of date from here on."""
        device, self._host = self.on_device(), None
        return device

    def evict(self) -> None:
        """Free the device's memory, and keep the values."""
        self.on_host()
        self._device = None
