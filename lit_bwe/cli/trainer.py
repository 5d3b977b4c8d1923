"""`fit`, `validate`, `test` and `predict`, which LightningCLI parses."""

from lit_bwe.training.presets import presets

# Listing every option means importing Lightning, which takes seconds.
HELP = """\
usage: lightning fit --config PRESET_OR_FILE [--KEY VALUE ...]
       lightning validate|test|predict --ckpt_path CHECKPOINT [--KEY VALUE ...]

  --config NAME           a preset or a YAML file; repeatable
  --ckpt_path FILE        the checkpoint to resume or to score
  --data.root DIR         a folder of wideband speech (default: a tiny demo corpus)
  --data.channels LIST    the training channels, such as amr-4.75 or [amr,gsm]
  --model.init_from NAME  weights to fine-tune: wideline, wideline-live or a checkpoint
  --model.optimizer NAME  adam, muon or a class such as torch.optim.SGD
  --trainer.max_steps N   or any other option of Lightning's Trainer
  --run.dir DIR           the run's folder (default: a new one in runs/)
  --wandb.mode MODE       online, offline or disabled
  --print_config          show every value and stop
  --model.help CLASS      list the options of a model, such as lit_bwe.AMRConvNet

presets: {presets}

For every option, add --help to a command line that has a --config."""


def main(arguments: list[str]) -> int:
    if arguments[1:] in (["--help"], ["-h"]):
        print(HELP.format(presets=", ".join(presets())))
        return 0

    from lit_bwe.training.cli import run

    run(arguments)
    return 0
