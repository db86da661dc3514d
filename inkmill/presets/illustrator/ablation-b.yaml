# A GANILLA-style generator: MISS GAN's, without the shortcuts in its decoder.
recipe: missgan
generator: ganilla
weights:
  feature: 0
