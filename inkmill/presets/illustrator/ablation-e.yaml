# D with the feature loss.
recipe: missgan
weights:
  style_aware_content: 1
