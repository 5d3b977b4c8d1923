"""`fit`, `validate`, `test` and `predict`, which LightningCLI parses."""


def main(arguments: list[str]) -> int:
    from lit_bwe.training.cli import run

    run(arguments)
    return 0
