"""The exceptions: one for each variant of core's error, each with the built-in base that fits it."""


class HalogridError(Exception):
    """The base of Halogrid's exceptions."""


class ProgramError(HalogridError, ValueError):
    """The program is not valid. `line` and `column` count from 1, and are None where unknown."""

    message: str
    help: str
    line: int | None
    column: int | None


class ArgumentError(HalogridError, ValueError):
    """A name, element type, shape, value or selector does not fit."""


class NoDeviceError(HalogridError, RuntimeError):
    """No device matches the selector."""


class UnsupportedError(HalogridError, NotImplementedError):
    """The device cannot do this work."""


class OutOfMemoryError(HalogridError, MemoryError):
    """An allocation failed, even after the device's pool was emptied."""


class DeviceLostError(HalogridError, RuntimeError):
    """The device has stopped working, and its arrays are gone."""


class ProviderError(HalogridError, RuntimeError):
    """The provider or its driver failed."""


class NotANumberError(HalogridError, FloatingPointError):
    """A var became NaN, or `until` compared one, at `line` in `step`."""

    line: int
    step: int


class StepOverflowError(HalogridError, OverflowError):
    """The program reads `step`, which would leave the range of i32."""

    step: int


class SetupError(HalogridError, OSError):
    """A runtime or a resource could not be set up. If only some files failed, `outcomes` lists them all."""

    outcomes: dict[str, str] | None = None
