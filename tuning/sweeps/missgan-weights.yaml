# The λ of MISS GAN's equation 3, which the paper sets to 1. Give --photos and --art. It is sized for GPUs.
train: illustrator
preset: paper
minutes: 120
trials: 24
search:
  weights.style: {log: [0.1, 10]}
  weights.diversity: {log: [0.1, 10]}
  weights.cycle: {log: [0.1, 10]}
  weights.feature: {log: [0.1, 10]}
  weights.r1: {log: [0.1, 10]}
