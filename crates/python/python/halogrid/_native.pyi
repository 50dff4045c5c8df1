from typing import Any, Self, final

import numpy as np
import numpy.typing as npt

__version__: str

# Arrays

@final
class Array:
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def device(self) -> Device: ...
    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray: ...

# Devices

@final
class Device:
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...

def devices() -> list[Device]: ...

# Programs

@final
class Program:
    def __new__(cls, source: str) -> Self: ...
    def run(
        self,
        arguments: dict[str, Any] | None = None,
        *,
        steps: int = 1,
        size: tuple[int, int] | None = None,
        device: Device | str | None = None,
        inplace: bool = False,
    ) -> Result: ...

@final
class Result:
    @property
    def steps(self) -> int: ...
    def __getitem__(self, name: str, /) -> Any: ...

# Tracing, models and runtimes
