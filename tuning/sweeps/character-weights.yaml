# The default character model's loss weights. Give --images.
train: characters
minutes: 10
trials: 24
search:
  weights.anchor: {log: [0.5, 10]}
  weights.finish: {log: [0.2, 5]}
  weights.likeness: {log: [1, 40]}
  weights.texture: {log: [0.3, 10]}
