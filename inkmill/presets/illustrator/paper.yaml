# MISS GAN as published: ablation C with the feature loss.
recipe: missgan
