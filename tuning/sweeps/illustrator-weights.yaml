# The default illustrator's loss weights. Give --photos and --art.
train: illustrator
minutes: 5
trials: 24
search:
  weights.adversarial: {log: [0.2, 4]}
  weights.statistics: {log: [2, 20]}
  weights.content: {log: [2, 20]}
  weights.signature: {log: [0.1, 1.5]}
  weights.colour: {log: [0.3, 10]}
