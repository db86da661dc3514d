# MISS GAN's generator, with no content loss.
recipe: missgan
weights:
  feature: 0
