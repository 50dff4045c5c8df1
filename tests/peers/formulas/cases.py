"""Every case, by name."""

from .examples import EXAMPLES
from .held_out import HELD_OUT

CASES = {case.name: case for case in [*EXAMPLES, *HELD_OUT]}
