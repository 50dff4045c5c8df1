"""Formulas as straight-line source, in which nothing is loaded or computed twice."""

from collections.abc import Callable
from dataclasses import dataclass

from .expression import Value


def operator(template: str) -> Callable[..., "Symbol"]:
    return lambda own, *others: own.source.let(template, own, *others)


@dataclass(frozen=True)
class Symbol:
    """A variable of some source."""

    source: "Source"
    name: str

    __add__, __radd__ = operator("{0} + {1}"), operator("{1} + {0}")
    __sub__, __rsub__ = operator("{0} - {1}"), operator("{1} - {0}")
    __mul__, __rmul__ = operator("{0} * {1}"), operator("{1} * {0}")
    __truediv__, __rtruediv__ = operator("{0} / {1}"), operator("{1} / {0}")
    __mod__, __or__, __neg__ = operator("{0} % {1}"), operator("{0} | {1}"), operator("-{0}")
    __lt__, __gt__, __ge__ = operator("{0} < {1}"), operator("{0} > {1}"), operator("{0} >= {1}")


class Source:
    """A language gives the form of a definition, and of each function."""

    DEFINITION = "{} = {}"
    FUNCTIONS: dict[str, str]

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.known: dict[str, Symbol] = {}

    def literal(self, number: float) -> str:
        return repr(number)

    def let(self, template: str, *values: Value) -> Symbol:
        text = template.format(*(it.name if isinstance(it, Symbol) else self.literal(it) for it in values))
        if text not in self.known:
            self.known[text] = Symbol(self, f"v{len(self.known)}")
            self.lines.append(self.DEFINITION.format(self.known[text].name, text))
        return self.known[text]

    def call(self, function: str, *arguments: Value) -> Value:
        return self.let(self.FUNCTIONS[function], *arguments)


def real_functions(template: str) -> dict[str, str]:
    """Those of one real argument, which have the same names everywhere. `NAME` stands for that name."""
    return {it: template.replace("NAME", it) for it in ["abs", "sqrt", "exp"]}
