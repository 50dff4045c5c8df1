"""Detects `u = u + 1` on a state, output or var, which rebinds a Python name and assigns no cell."""

import dis
from types import FrameType


class LocalName:
    """The local name, if there is one, that the result of a declaration is bound to."""

    def __init__(self, frame: FrameType, declared_name: str) -> None:
        self.frame = frame
        self.name = _find_stored_name(frame)
        self._unconfirmed_name: str | None = declared_name

    def confirm_name(self, variable: object) -> None:
        """Falls back on the declared name if that holds `variable`, as it does after tuple unpacking."""
        name, self._unconfirmed_name = self._unconfirmed_name, None
        if name and not self.name and self.frame.f_locals.get(name) is variable:
            self.name = name

    def get_value(self, default: object) -> object:
        """Returns what the name holds now, or `default` if there is no such name."""
        return self.frame.f_locals.get(self.name, default) if self.name else default


def _find_stored_name(frame: FrameType) -> str | None:
    """Returns the name to which `frame` is about to assign the result of its current call."""
    for instruction in dis.get_instructions(frame.f_code):
        if instruction.offset > frame.f_lasti and instruction.opname != "EXTENDED_ARG":
            if not instruction.opname.startswith(("STORE_FAST", "STORE_DEREF")):
                return None
            # Since Python 3.13, one instruction may store to a name and then use a second one.
            names = instruction.argval
            return str(names[0] if isinstance(names, tuple) else names)
    return None
