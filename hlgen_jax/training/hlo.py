"""A parser for the HLO text of a compiled XLA program."""

import math
import re
from dataclasses import dataclass

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.M | re.S)
_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([a-z-]+)\((.*?)\)(.*)$", re.M)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")


@dataclass(frozen=True, eq=False)
class Instruction:
    """One line of a computation. `shape` and `attributes` are its text."""

    name: str
    shape: str
    opcode: str
    operands: tuple["Instruction", ...]
    attributes: str

    def list_arrays(self) -> list[tuple[int, list[int]]]:
        """Return the bits of an element, and the dimensions, of each array in the result."""
        return [
            (int(bits or 8), [int(size) for size in sizes.split(",") if size])
            for bits, sizes in _ARRAY.findall(self.shape)
        ]

    def count_bytes(self) -> float:
        """Return the size of the result in bytes."""
        return sum(bits / 8 * math.prod(sizes) for bits, sizes in self.list_arrays())

    def find_attribute(self, pattern: str) -> str | None:
        """Return the first group of `pattern` in the attributes, if it matches."""
        match = re.search(pattern, self.attributes)
        return match and match[1]


# Each computation's instructions in order, by its name. The entry computation's name is "".
Program = dict[str, list[Instruction]]


def parse_program(text: str) -> Program:
    """Parse the result of `jax.stages.Compiled.as_text`."""
    program: Program = {}
    for entry, computation, body in _COMPUTATION.findall(text):
        by_name: dict[str, Instruction] = {}
        for name, shape, opcode, arguments, attributes in _INSTRUCTION.findall(body):
            operands = tuple(by_name[operand] for operand in re.findall(r"%([\w.-]+)", arguments))
            by_name[name] = Instruction(name, shape, opcode, operands, attributes)
        program["" if entry else computation] = list(by_name.values())
    return program
