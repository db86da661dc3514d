# The loss weights of the paper's character model. Give --images. It is sized for GPUs.
train: characters
preset: paper
sketch: default
size: 64
minutes: 120
trials: 24
search:
  weights.r1: {log: [0.1, 30]}
  weights.pair: {log: [0.1, 10]}
  weights.feature_matching: {log: [0.2, 20]}
  weights.dice: {log: [0.1, 10]}
  weights.lpips: {log: [1, 30]}
