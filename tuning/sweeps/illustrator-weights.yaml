# The default illustrator's loss weights. Give --photos and --art.
train: illustrator
minutes: 5
trials: 24
search:
  weights.adversarial: {log: [0.2, 4]}
  weights.statistics: {log: [0.1, 4]}
  weights.content: {log: [0.05, 2]}
  weights.colour: {log: [0.3, 15]}
