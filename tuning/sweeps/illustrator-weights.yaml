# The default illustrator's loss weights. Give --photos and --art.
train: illustrator
minutes: 5
trials: 24
search:
  weights.adversarial: {log: [0.2, 4]}
  weights.statistics: {log: [4, 30]}
  weights.content: {log: [2, 20]}
  weights.subject: {log: [1, 12]}
  weights.flatness: {range: [0, 8]}
  weights.colour: {log: [1, 30]}
