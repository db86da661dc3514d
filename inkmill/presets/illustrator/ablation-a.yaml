# StarGAN v2, unchanged.
recipe: missgan
generator: stargan2
learning_rate: 1e-4
weights:
  feature: 0
