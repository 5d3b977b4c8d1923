"""The rates and the context that a model may state. ONNX files are held to them too, so this needs no torch."""

from lit_bwe.audio import Rates
from lit_bwe.errors import UserError

LOWEST_RATE, HIGHEST_RATE = 2000, 192_000
CONTEXT_SECONDS = 120  # the most that a model may need around a block


def checked_rates(input_rate: int, output_rate: int) -> Rates:
    whole = isinstance(input_rate, int) and isinstance(output_rate, int)
    if not whole or not LOWEST_RATE <= input_rate <= output_rate <= HIGHEST_RATE:
        raise UserError(
            f"a model cannot work from {input_rate!r} to {output_rate!r} Hz; its rates must be integers from "
            f"{LOWEST_RATE} to {HIGHEST_RATE}, and the output's no lower than the input's"
        )
    return Rates(input_rate, output_rate)
