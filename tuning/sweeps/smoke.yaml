# Proves a set-up in under a minute, on pictures that it makes itself.
train: illustrator
preset: smoke
data: sample
steps: 60
trials: 4
search:
  learning_rate: {log: [3e-4, 1e-2]}
  weights.content: {log: [2, 20]}
