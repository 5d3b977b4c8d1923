model:
  class_path: fullband.Fullband
  init_args: {input_rate: 16000, output_rate: 48000}
data: {channels: clean}
trainer: {max_steps: 300}
run: {monitor: val/lsd}
