"""The pair of sample rates between which a model works."""

import math
from typing import NamedTuple


class Rates(NamedTuple):
    input: int
    output: int

    @property
    def period(self) -> int:
        """The fewest input samples that last a whole number of output samples."""
        return self.input // math.gcd(self.input, self.output)

    def to_output(self, samples: int) -> int:
        """A count of input samples as output samples, rounded up."""
        return -(-samples * self.output // self.input)

    def to_input(self, samples: int) -> int:
        return -(-samples * self.input // self.output)

    def __str__(self) -> str:
        return f"{self.input / 1000:g} to {self.output / 1000:g} kHz"


NARROW_TO_WIDE = Rates(8000, 16000)
