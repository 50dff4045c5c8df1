"""Write a 2D grid computation once, and run it on the best device that the machine has."""

from . import _tracing
from ._errors import (
    ArgumentError,
    DeviceLostError,
    HalogridError,
    NoDeviceError,
    NotANumberError,
    OutOfMemoryError,
    ProgramError,
    ProviderError,
    SetupError,
    StepOverflowError,
    UnsupportedError,
)
from ._flags import flags, set_flags
from ._native import (
    Array,
    Declaration,
    Device,
    Flags,
    InstalledRuntime,
    Kernel,
    Library,
    Model,
    Port,
    Program,
    Result,
    Simulation,
    __version__,
    devices,
    get_execution_provider,
    get_flags,
    install_runtimes,
    libraries,
    library,
    list_runtimes,
    remove_runtimes,
    set_up_resources,
    to_device,
    unavailable_plugins,
)
from ._notebook.animation import animate
from ._notebook.magic import load_ipython_extension
from ._notebook.magic import register_in_running_shell as _register_in_running_shell
from ._tracing import *  # noqa: F403

__all__ = [
    "ArgumentError",
    "Array",
    "Declaration",
    "Device",
    "DeviceLostError",
    "Flags",
    "HalogridError",
    "Kernel",
    "Library",
    "NoDeviceError",
    "NotANumberError",
    "OutOfMemoryError",
    "Program",
    "InstalledRuntime",
    "Model",
    "Port",
    "get_execution_provider",
    "install_runtimes",
    "list_runtimes",
    "remove_runtimes",
    "set_up_resources",
    "SetupError",
    "animate",
    "load_ipython_extension",
    "ProgramError",
    "ProviderError",
    "Result",
    "Simulation",
    "StepOverflowError",
    "UnsupportedError",
    "__version__",
    "devices",
    "flags",
    "get_flags",
    "libraries",
    "library",
    "set_flags",
    "to_device",
    "unavailable_plugins",
]
__all__ += _tracing.__all__

_register_in_running_shell()
