model: lit_bwe_example.model.Tiny
data: {channels: overload}
trainer: {max_steps: 300}
